// Circle's nodes, as the views read them.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/base/no_destructor.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

using Dims = std::vector<Dim>;

const Op kBatchMatMul(kDomain, "BATCH_MATMUL");
const Op kFullyConnected(kDomain, "FULLY_CONNECTED");
const Op kSlice(kDomain, "SLICE");
const Op kSquare(kDomain, "SQUARE");
const Op kStridedSlice(kDomain, "STRIDED_SLICE");
const Op kUpdateSlice(kDomain, "DYNAMIC_UPDATE_SLICE");

constexpr int64_t kLargestEnd = std::numeric_limits<int64_t>::max();
constexpr size_t kMaskBits = 32;

// Whether all inputs and outputs are plain, and it has no other options.
bool IsPlainNode(const Node& node, Options options) {
  const auto plain = [](const Value* v) { return !v || IsPlain(*v); };
  return HasOnly(node, options) && std::ranges::all_of(node.inputs(), plain) &&
         std::ranges::all_of(node.outputs(), plain);
}

// Whether it is `op`, has no other options, and its first output's elements
// mean what its first input's do.
bool MovesElements(const Node& node, Op op, Options options = {}) {
  return Applies(node, op) && node.input(0) && node.output(0) &&
         HasOnly(node, options) &&
         HaveSameEncoding(*node.input(0), *node.output(0));
}

std::optional<SliceReading> BySizes(Value& input, const Dims& starts,
                                    const Dims& sizes) {
  SliceView view{&input, {}};
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const Dim start = starts[axis];
    const Dim size = sizes[axis];
    // A run in which a formula gives a negative start fails.
    if ((!start.is_static() && !start.is_symbolic()) ||
        (size != -1 && !size.is_never_negative())) {
      return std::nullopt;
    }
    view.ranges.push_back(
        {axis, start, size == -1 ? Dim(kLargestEnd) : start + size, 1});
  }
  return SliceReading{view};
}

std::optional<SliceReading> ByMasks(const Node& node, const Dims& starts,
                                    const Dims& ends) {
  const auto steps = node.input(3) ? ViewInts(*node.input(3)) : std::nullopt;
  const auto dropped = node.attributes().GetOr<int64_t>("shrink_axis_mask", 0);
  if (!steps || steps->size() != starts.size() || !dropped) return std::nullopt;
  SliceReading slice{{node.input(0), {}}, *dropped != 0};
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const auto range = MaskedRange(
        node, axis, {axis, starts[axis], ends[axis], (*steps)[axis]});
    if (!range) return std::nullopt;
    slice.view.ranges.push_back(*range);
  }
  return slice;
}

std::optional<std::vector<int64_t>> ConstantInts(const Value* value,
                                                 int64_t count) {
  const std::optional<Tensor> data =
      value ? ViewConstant(*value) : std::nullopt;
  if (!data || data->num_elements() != count ||
      !IsSignedInteger(data->element_type())) {
    return std::nullopt;
  }
  return data->ToInts();
}

// Replaces a size of -1 by what the other sizes leave of `whole`, or resets
// `sizes` if `whole` is dynamic. False if the sizes cannot be right.
bool ResolveSizes(std::optional<std::vector<int64_t>>& sizes, Dim whole) {
  if (!sizes) return true;
  int64_t* rest = nullptr;
  int64_t total = 0;
  for (int64_t& size : *sizes) {
    if (size == -1 && !rest) {
      rest = &size;
    } else if (size < 0 || __builtin_add_overflow(total, size, &total)) {
      return false;
    }
  }
  if (!whole.is_static()) {
    if (rest) sizes.reset();
    return true;
  }
  if (rest) *rest = whole.size() - total;
  return rest ? *rest >= 0 : total == whole.size();
}

// FULLY_CONNECTED cuts its input into rows as long as those of the weights,
// whatever its shape. It is a dense layer only if those rows are the last axis.
std::optional<DenseView> ViewFullyConnected(const Node& node, DenseView view) {
  const auto dims = view.input->type().dims();
  if (!IsPlainNode(node, {"keep_num_dims", "asymmetric_quantize_inputs"}) ||
      dims.empty() || !dims.back().is_static() ||
      dims.back() != view.weights->type().dims().back()) {
    return std::nullopt;
  }
  view.transposed = true;
  return view;
}

std::optional<DenseView> ViewBatchMatMul(const Node& node, DenseView view) {
  const auto transposed = node.attributes().GetOr<int64_t>("adjoint_rhs", 0);
  if (!transposed ||
      !IsPlainNode(node, {"adjoint_rhs", "asymmetric_quantize_inputs"})) {
    return std::nullopt;
  }
  view.transposed = *transposed != 0;
  return view;
}

Graph* SubgraphOf(const Node& node, std::string_view attribute) {
  const auto* name = node.attributes().Get<FunctionRef>(attribute);
  const Function* function =
      name ? node.graph().module().FindFunction(name->op) : nullptr;
  return function ? &function->body() : nullptr;
}

class Circle final : public Dialect {
  Form FormOf(const Node& node) const override {
    if (MovesElements(node, kReshape, {"new_shape"}) ||
        MovesElements(node, kSqueeze, {"squeeze_dims"}) ||
        MovesElements(node, kExpandDims))
      return Form::kReshape;
    if (MovesElements(node, kPack, {"values_count", "axis"}) &&
        AreEncodedLike(*node.output(0), node.inputs()))
      return Form::kStack;
    if (MovesElements(node, kUnpack, {"num", "axis"})) return Form::kUnstack;
    if (MovesElements(node, kGather, {"axis"})) return Form::kGather;
    if (MovesElements(node, kUpdateSlice)) return Form::kUpdateSlice;
    if (Applies(node, kFullyConnected) &&
        node.attributes().GetOr<int64_t>("keep_num_dims", 0) == 0)
      return Form::kDenseOfRows;
    return node.op() == kSquare && IsOrdinary(node, 1) && HasOnly(node, {})
               ? Form::kSquare
               : Form::kOther;
  }

  std::optional<StandardCall> AsStandardCall(const Node& node) const override {
    return StandardCallOf(node);
  }

  std::optional<Ints> AxesOf(const Node& node) const override {
    if (MovesElements(node, kSqueeze, {"squeeze_dims"}))
      return node.attributes().GetOr<Ints>("squeeze_dims", {});
    if (!MovesElements(node, kExpandDims) || !node.input(1))
      return std::nullopt;
    return ViewInts(*node.input(1));
  }

  std::optional<Ints> PermutationOf(const Node& node) const override {
    if (!MovesElements(node, kTranspose) || !node.input(1)) return std::nullopt;
    return ViewInts(*node.input(1));
  }

  std::optional<SplitView> AsSplit(const Node& node) const override {
    const bool even = Applies(node, kSplit);
    if (!even && !Applies(node, kSplitV)) return std::nullopt;
    const int64_t count = std::ssize(node.outputs());
    Value* input = node.input(even ? 1 : 0);
    Value* sizes = even ? nullptr : node.input(1);
    const auto axis = ConstantInts(node.input(even ? 0 : 2), 1);
    if (!input || (!even && !sizes) || !axis || count == 0 ||
        node.inputs().size() != (even ? 2 : 3) ||
        node.attributes().GetOr<int64_t>("num_splits", 0) != count ||
        !HasOnly(node, {"num_splits"}) ||
        !AreEncodedLike(*input, node.outputs())) {
      return std::nullopt;
    }
    SplitView view{input, axis->front(), ConstantInts(sizes, count), sizes};
    const std::optional<size_t> index = NormalizeAxis(view.axis, input->type());
    const Dim whole = index ? input->type().dims()[*index] : Dim();
    if (even && whole.is_static())
      view.sizes.emplace(count, whole.size() / count);
    if (!ResolveSizes(view.sizes, whole)) return std::nullopt;
    return view;
  }

  std::optional<SliceReading> AsSlice(const Node& node,
                                      const DimsReader& read) const override {
    const bool by_sizes = MovesElements(node, kSlice);
    if ((!by_sizes &&
         !MovesElements(node, kStridedSlice,
                        {"begin_mask", "end_mask", "shrink_axis_mask"})) ||
        !node.input(1) || !node.input(2)) {
      return std::nullopt;
    }
    const std::optional<size_t> rank = node.input(0)->type().rank();
    const std::optional<Dims> starts = read(*node.input(1));
    const std::optional<Dims> ends = read(*node.input(2));
    if (!starts || !ends || starts->size() != rank || ends->size() != rank)
      return std::nullopt;
    return by_sizes ? BySizes(*node.input(0), *starts, *ends)
                    : ByMasks(node, *starts, *ends);
  }

  std::optional<DenseView> AsDense(const Node& node,
                                   DenseView view) const override {
    if (Applies(node, kFullyConnected)) return ViewFullyConnected(node, view);
    if (!Applies(node, kBatchMatMul) || view.bias) return std::nullopt;
    return ViewBatchMatMul(node, view);
  }

  While AsWhile(const Node& node) const override {
    if (!Applies(node, kWhile) ||
        !IsPlainNode(node, {"body_subgraph", "cond_subgraph"}))
      return {};
    return {SubgraphOf(node, "cond_subgraph"),
            SubgraphOf(node, "body_subgraph")};
  }

  std::optional<Quantization> QuantizationOf(
      const Value& value) const override {
    return circle::QuantizationOf(value);
  }

  bool IsVariable(const Value& value) const override {
    return value.notes().FindFormatField("circle.is_variable");
  }

  Callees CalleesOf(const Node& node) const override {
    const std::string& name = node.op().name();
    const bool loops = name == "WHILE" || name == "STABLEHLO_WHILE";
    Callees callees{.first_argument = name == "IF" ? 1U : 0U};
    if (node.op().domain() != kDomain ||
        node.inputs().size() < callees.first_argument ||
        (!loops && name != "IF" && name != "STABLEHLO_COMPOSITE"))
      return {};
    for (const NamedAttribute& attribute : node.attributes()) {
      const auto* reference = attribute.value.get_if<FunctionRef>();
      const Function* callee =
          reference ? node.graph().module().FindFunction(reference->op)
                    : nullptr;
      if (!callee) continue;
      callees.all.push_back(callee);
      if (attribute.name == "body_subgraph") callees.loop_body = callee;
    }
    return loops && !callees.loop_body ? Callees() : callees;
  }

  Type WithStated(const Value& value, const Type& inferred) const override {
    return WithStatedType(value, inferred);
  }

  bool StripMetadata(Module& module) const override {
    return StripDescriptions(module);
  }
};

}  // namespace

std::optional<SliceView::Range> MaskedRange(const Node& node, size_t entry,
                                            SliceView::Range range) {
  const Attributes& options = node.attributes();
  const auto from_edge = options.GetOr<int64_t>("begin_mask", 0);
  const auto to_edge = options.GetOr<int64_t>("end_mask", 0);
  const auto dropped = options.GetOr<int64_t>("shrink_axis_mask", 0);
  if (entry >= kMaskBits || range.step == 0 || !from_edge || !to_edge ||
      !dropped)
    return std::nullopt;
  const auto has = [&](int64_t mask) { return (mask >> entry & 1) != 0; };
  // Going backwards, ONNX clamps a start before the front and Circle does not.
  if (range.step < 0 && !has(*from_edge) && range.start != -1 &&
      !range.start.is_never_negative())
    return std::nullopt;
  if (has(*from_edge)) range.start = range.step > 0 ? 0 : -1;
  if (has(*to_edge)) range.end = range.step > 0 ? kLargestEnd : -kLargestEnd;
  if (has(*dropped)) {
    if (range.step != 1 || has(*from_edge)) return std::nullopt;
    range.end = range.start == -1 ? Dim(kLargestEnd) : range.start + 1;
  }
  return range;
}

const Dialect& CircleDialect() {
  static const absl::NoDestructor<Circle> kDialect;
  return *kDialect;
}

}  // namespace graphir::circle
