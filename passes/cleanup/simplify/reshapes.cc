// Merges runs of Reshape, Flatten, Squeeze and Unsqueeze.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

const Op kBuiltinReshape = builtins::Named("RESHAPE");

std::optional<Ints> UnsqueezedAxes(const Type& few, const Type& many) {
  if (!few.rank() || !many.rank() ||
      !std::ranges::all_of(few.dims(), &Dim::is_known))
    return std::nullopt;
  return InsertedAxes(few.dims(), many.dims(), Dim(1));
}

// Whether `node` fails in each run in which the size on `axis` of its result is
// 0. It does if it has a -1 to resolve and that 0 copies a 0. With `allowzero`,
// ONNX Runtime resolves the -1 from the other sizes.
bool FailsIfEmptyAt(const Node& node, size_t axis) {
  const auto given = node.op() == ops::kReshape && node.input(1)
                         ? ViewDims(*node.input(1))
                         : std::nullopt;
  const std::span<const Dim> from = node.input(0)->type().dims();
  return given && node.attributes().GetOr<int64_t>("allowzero", 0) == 0 &&
         std::ranges::count(*given, Dim(-1)) > 0 && axis < given->size() &&
         (*given)[axis] != -1 && axis < from.size() &&
         from[axis] == node.output(0)->type().dims()[axis];
}

// A constant with which Reshape turns `source` into the output of `node`.
std::optional<Ints> ConstantShape(const Type& source, const Node& node) {
  const Type& result = node.output(0)->type();
  if (!result.rank()) return std::nullopt;
  // onert needs static sizes to avoid its crash on a RESHAPE to a scalar.
  if (builtins::IsBuiltin(node))
    return result.rank() == 0 && !source.is_static()
               ? std::nullopt
               : builtins::ShapeOperandFor(result);
  Ints shape;
  bool allows_rest = true;
  for (const Dim dim : result.dims()) {
    const size_t axis = shape.size();
    if (dim == 0) return std::nullopt;
    const bool copies = dim.is_symbolic() && axis < source.dims().size() &&
                        source.dims()[axis] == dim;
    shape.push_back(dim.is_static() ? dim.size() : copies ? 0 : -1);
    // A -1 cannot be resolved beside a copied size that is 0.
    if (copies) allows_rest &= FailsIfEmptyAt(node, axis);
  }
  if (std::ranges::count(shape, -1) > (allows_rest ? 1 : 0))
    return std::nullopt;
  return shape;
}

// Whether it will be dead once each of its few users is merged with it.
bool IsOnlyReshaped(const Value& value) {
  constexpr int kMostUses = 8;
  int uses = 0;
  for (const Use& use : value.uses()) {
    if (++uses > kMostUses || !use.user() || use.index() != 0 ||
        !KeepsOrder(*use.user()))
      return false;
  }
  return true;
}

// Whether `reshape` follows a Slice and states sizes that inference cannot get
// from the Slice, which clamps. Merging it away would make them unknown.
bool StatesSizesOfSlice(const Node& reshape) {
  const Value& input = *reshape.input(0);
  const std::span<const Dim> to = reshape.output(0)->type().dims();
  return input.producer() && input.producer()->op() == ops::kSlice &&
         input.type().rank() == to.size() &&
         std::ranges::all_of(to, &Dim::is_known) &&
         !Regrouping(input.type().dims(), to);
}

// The rows of amounts with which a builtin pads a tensor of the type `other`
// alike, if that differs from its input only in axes of size 1.
std::optional<Tensor> PaddingFor(const Node& pad, const Type& other) {
  using Row = std::array<int64_t, 2>;
  const std::string& name = pad.op().name();
  const std::span<const Dim> dims = pad.input(0)->type().dims();
  const auto given = pad.input(1) ? ViewConstant(*pad.input(1)) : std::nullopt;
  if ((name != "PAD" && name != "PADV2" && name != "MIRROR_PAD") || !given ||
      !IsInteger(given->element_type()) ||
      given->dims() != Ints{std::ssize(dims), 2})
    return std::nullopt;
  std::vector<Row> rows;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    rows.push_back({given->IntAt(2 * axis), given->IntAt(2 * axis + 1)});
    if (dims[axis] == 1 && rows.back() != Row()) return std::nullopt;
  }
  const std::optional<std::vector<Row>> moved =
      Regrouped(rows, dims, other.dims(), Row());
  if (!moved) return std::nullopt;
  Ints amounts;
  for (const Row& row : *moved)
    amounts.insert(amounts.end(), row.begin(), row.end());
  return Tensor::FromInts(given->element_type(), {std::ssize(*moved), 2},
                          amounts);
}

// Whether a builtin does the same to its first input if that has the type
// `other` instead.
bool IgnoresShape(const Node& node, const Type& other) {
  const std::span<const Dim> dims = node.input(0)->type().dims();
  if (node.op() == builtins::Named("SOFTMAX"))
    return !dims.empty() && dims.back() == other.dims().back();
  const auto is_uniform = [&](const Value* operand) {
    return operand && IsSingleConstant(*operand) &&
           operand->type().rank() <= other.rank();
  };
  return IsElementwise(node) &&
         std::ranges::all_of(node.inputs().subspan(1), is_uniform);
}

}  // namespace

Pass::Result MergeReshapes(Node& node, const Node& inner,
                           PassContext& context) {
  Value* source = inner.input(0);
  const Type& from = source->type();
  const Type& to = node.output(0)->type();
  const bool cancels = HaveSameShape(from, to);
  if (!cancels &&
      (!IsOnlyReshaped(*inner.output(0)) || StatesSizesOfSlice(inner)))
    return false;
  if (!cancels && builtins::IsBuiltin(node) && !ConstantShape(from, node))
    return false;
  Op op = ops::kUnsqueeze;
  std::optional<Ints> operand = UnsqueezedAxes(from, to);
  if (!operand) {
    op = ops::kSqueeze;
    operand = UnsqueezedAxes(to, from);
  }
  if (!operand) {
    op = ops::kReshape;
    operand = ConstantShape(from, node);
  }
  // A computed shape serves any input if it copies no size.
  const bool keeps_shape =
      node.op() == ops::kReshape &&
      node.attributes().GetOr<int64_t>("allowzero", 0) == 1;
  if (!operand && !keeps_shape) return false;
  Rewrite rewrite(context, node, "chain.reshape");
  rewrite.Cover(inner);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    return cancels ? source
           : operand
               ? emit.Call(op, {source, emit.List(*operand)})
               : emit.Call(op, {source, node.input(1)}, node.attributes());
  });
}

// ONNX's runtimes reshape at no cost, so there nothing would be gained.
Pass::Result UnwrapBuiltin(Node& node, PassContext& context) {
  constexpr size_t kMostRank = 4;
  const Node* middle = SoleProducer(node.input(0), node);
  if (!middle || !builtins::IsBuiltin(*middle) ||
      !builtins::IsAllPlain(*middle) || !middle->input(0))
    return false;
  const Node* first = ProducerIn(node.graph(), *middle->input(0));
  if (!first || !KeepsOrder(*first)) return false;
  const Type& from = first->input(0)->type();
  const Type& to = node.output(0)->type();
  if (from.dims().empty() || from.rank() > kMostRank ||
      from.element_type() != to.element_type())
    return false;
  const std::optional<Tensor> padding = PaddingFor(*middle, from);
  if (!padding && !IgnoresShape(*middle, from)) return false;
  std::vector<Dim> dims(from.dims().begin(), from.dims().end());
  for (int64_t i = 0; padding && i < padding->num_elements(); ++i)
    dims[i / 2] = dims[i / 2] + padding->IntAt(i);
  const bool cancels =
      HaveSameShape(Type::Tensor(to.element_type(), std::move(dims)), to);
  const std::optional<Ints> shape = ConstantShape(from, node);
  if (!cancels && (!shape || !middle->input(0)->has_one_use())) return false;
  Rewrite rewrite(context, node, "chain.reshape");
  rewrite.Cover(*first);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    NodeSpec spec = SpecOf(*middle);
    spec.inputs[0] = first->input(0);
    if (padding) spec.inputs[1] = emit.Constant(*padding);
    Value* result = builtins::Reissue(emit, *middle, std::move(spec));
    return !cancels && shape
               ? emit.Call(ops::kReshape, {result, emit.List(*shape)})
               : result;
  });
}

Pass::Result FixReshape(Node& node, PassContext& context) {
  if ((node.op() != ops::kReshape && node.op() != kBuiltinReshape) ||
      !IsReshape(node) || !node.input(1) || ViewConstant(*node.input(1)))
    return false;
  // A default may be overridden, and the model says so by having it.
  if (!node.input(1)->producer()) return false;
  const std::optional<Ints> shape = ConstantShape(node.input(0)->type(), node);
  if (!shape) return false;
  Rewrite rewrite(context, node, "shape.reshape");

  return rewrite.ReplaceSite([&](Emitter& emit) {
    return emit.Call(ops::kReshape, {node.input(0), emit.List(*shape)});
  });
}

}  // namespace graphir::simplify
