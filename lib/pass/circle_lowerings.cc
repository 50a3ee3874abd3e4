#include "lib/pass/circle_lowerings.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir::circle {
namespace {

using enum ElementType;
using Ints = std::vector<int64_t>;

constexpr int64_t kFar = std::numeric_limits<int32_t>::max();
// TFLite's kernels broadcast, slice and transpose up to this rank, and need a
// later version of the operator above the other.
constexpr size_t kMostRank = 5;
constexpr size_t kFirstMostRank = 4;

// A builtin, with the element types that it takes and the version each needs.
struct Builtin {
  std::string_view name;
  std::vector<std::pair<ElementType, int>> versions = {{kF32, 1}};
  int high_rank_version = 1;
  bool moves = false;  // If so, its data may be quantised.
};

Builtin Mover(std::string_view name,
              std::vector<std::pair<ElementType, int>> others,
              int high_rank_version = 1) {
  others.insert(others.end(), {{kF32, 1}, {kI32, 1}, {kI64, 1}, {kU8, 1}});
  return {name, std::move(others), high_rank_version, true};
}

absl::Status NeedsConstants(const Node& standard) {
  return Invalid("needs a ", standard.op().name(),
                 " whose sizes, axes and indices are known");
}

absl::StatusOr<Value*> Int32s(const Builder& builder, const Ints& numbers,
                              const std::optional<Ints>& dims = {}) {
  if (!std::ranges::all_of(
          numbers, [](int64_t n) { return std::in_range<int32_t>(n); })) {
    return Invalid("needs a size or an index of more than 32 bits");
  }
  return builder.Constant(Tensor::FromInts(
      kI32, dims.value_or(Ints{std::ssize(numbers)}), numbers));
}

// Writes `builtin` in the place of `standard`. The first input is the data.
Emitted Write(const Builder& builder, const Node& standard,
              const Builtin& builtin, std::vector<Value*> inputs,
              Attributes options = {}) {
  const Value& data = *inputs.front();
  const ElementType element = data.type().element_type();
  const auto entry = std::ranges::find(builtin.versions, element,
                                       &std::pair<ElementType, int>::first);
  if (entry == builtin.versions.end()) {
    return Invalid("needs ", builtin.name, " for ", ToString(element),
                   ", which runtimes lack");
  }
  for (const Value* input : inputs) {
    const bool is_data = input->type().element_type() == element;
    if (!IsPlain(*input) ? !builtin.moves || !HaveSameEncoding(data, *input)
                         : is_data && !IsPlain(data)) {
      return Invalid("needs ", builtin.name, " for the quantised or encoded ",
                     Describe(*input));
    }
  }
  int version = entry->second;
  std::vector<Type> types;
  for (const Value* output : standard.outputs())
    types.push_back(output->type());
  if (builtin.high_rank_version > 1) {
    const size_t rank = types.front().rank().value_or(kMostRank);
    if (rank > kMostRank)
      return Invalid("needs ", builtin.name, " of rank ", rank,
                     ", which runtimes lack");
    if (rank > kFirstMostRank)
      version = std::max(version, builtin.high_rank_version);
  }
  const Notes encoding{.format_fields = data.notes().format_fields};
  Emitted results =
      Emit(builder,
           {Op(kDomain, builtin.name), std::move(inputs), std::move(options)},
           types, version);
  for (Value* result : *results) result->set_notes(encoding);
  return results;
}

// The standard node is built first, for its types and to be read by the views.
Lowering Through(
    std::function<Emitted(const Builder&, const Node&)> translate) {
  return [translate = std::move(translate)](const Builder& builder,
                                            NodeSpec spec) -> Emitted {
    if (!IsCircle(builder.graph().module()))
      return Invalid("is not in a Circle or TFLite model");
    if (spec.inputs.empty() || !spec.inputs.front() || spec.num_outputs == 0) {
      return Invalid("cannot be written: its ", spec.op.name(),
                     " is malformed");
    }
    Node& standard = builder.Create(std::move(spec));
    InferTypes(standard);
    Emitted results = translate(builder, standard);
    standard.Erase();
    return results;
  };
}

Lowering Elementwise(size_t num_inputs, Builtin builtin) {
  return Through([num_inputs, builtin = std::move(builtin)](
                     const Builder& builder, const Node& node) -> Emitted {
    const auto inputs = node.inputs();
    if (inputs.size() != num_inputs || !inputs.back() ||
        !node.attributes().empty()) {
      return Invalid("cannot be written: its ", node.op().name(),
                     " is malformed");
    }
    return Write(builder, node, builtin, {inputs.begin(), inputs.end()});
  });
}

Emitted LowerGelu(const Builder& builder, const Node& node) {
  const auto form = node.attributes().GetOr<std::string>("approximate", "none");
  if (form != "none" && form != "tanh")
    return Invalid("cannot be written: its Gelu is malformed");
  return Write(builder, node, {"GELU"}, {node.input(0)},
               form == "tanh" ? Attributes{{"approximate", 1}} : Attributes());
}

Emitted LowerCast(const Builder& builder, const Node& node) {
  constexpr std::pair<ElementType, const char*> kNames[] = {{kF32, "FLOAT32"},
                                                            {kI32, "INT32"},
                                                            {kI64, "INT64"},
                                                            {kBool, "BOOL"},
                                                            {kU8, "UINT8"}};
  Builtin cast{"CAST", {}};
  Attributes options;
  const ElementType to = node.output(0)->type().element_type();
  for (const auto& [element, name] : kNames) {
    cast.versions.emplace_back(element, 1);
    if (element == kF32) continue;  // The options' default.
    if (element == node.input(0)->type().element_type())
      options.Set("in_data_type", name);
    if (element == to) options.Set("out_data_type", name);
  }
  if (to != kF32 && !options.Find("out_data_type")) {
    return Invalid("needs CAST to ", ToString(to), ", which runtimes lack");
  }
  return Write(builder, node, cast, {node.input(0)}, std::move(options));
}

Attributes AxisOption(int64_t axis) {
  return axis == 0 ? Attributes() : Attributes{{"axis", axis}};
}

Emitted LowerConcat(const Builder& builder, const Node& node) {
  const std::optional<ConcatView> concat = ViewConcat(node);
  if (!concat) return NeedsConstants(node);
  return Write(
      builder, node,
      Mover("CONCATENATION", {{kBool, 1}, {kI8, 2}, {kI16, 3}, {kU32, 4}}),
      {concat->inputs.begin(), concat->inputs.end()}, AxisOption(concat->axis));
}

Emitted LowerSplit(const Builder& builder, const Node& node) {
  const std::optional<SplitView> split = graphir::ViewSplit(node);
  if (!split || !split->sizes) return NeedsConstants(node);
  GRAPHIR_ASSIGN_OR_RETURN(Value * sizes, Int32s(builder, *split->sizes));
  GRAPHIR_ASSIGN_OR_RETURN(Value * axis,
                           Int32s(builder, {split->axis}, Ints()));
  return Write(builder, node, Mover("SPLIT_V", {{kI8, 2}, {kI16, 1}}),
               {split->input, sizes, axis},
               {{"num_splits", node.outputs().size()}});
}

// For all that keep the order of the elements. One size may be unknown.
Emitted LowerReshape(const Builder& builder, const Node& node) {
  const Type& type = node.output(0)->type();
  Ints sizes;
  for (const Dim dim : type.dims())
    sizes.push_back(dim.is_static() ? dim.size() : -1);
  if (!type.rank() || std::ranges::count(sizes, -1) >
                          (std::ranges::count(sizes, 0) > 0 ? 0 : 1)) {
    return NeedsConstants(node);
  }
  GRAPHIR_ASSIGN_OR_RETURN(Value * shape, Int32s(builder, sizes));
  return Write(builder, node, Mover("RESHAPE", {{type.element_type(), 1}}),
               {node.input(0), shape});
}

Emitted LowerTranspose(const Builder& builder, const Node& node) {
  const std::optional<TransposeView> transpose = ViewTranspose(node);
  if (!transpose) return NeedsConstants(node);
  GRAPHIR_ASSIGN_OR_RETURN(Value * order,
                           Int32s(builder, transpose->permutation));
  return Write(builder, node,
               Mover("TRANSPOSE", {{kI8, 2}, {kBool, 3}, {kI16, 5}}, 4),
               {transpose->input, order});
}

Emitted LowerSlice(const Builder& builder, const Node& node) {
  const std::optional<SliceView> slice = ViewSlice(node);
  if (!slice) return NeedsConstants(node);
  const std::span<const Dim> dims = slice->input->type().dims();
  if (dims.size() > kMostRank)
    return Invalid("needs STRIDED_SLICE of rank ", dims.size(),
                   ", which runtimes lack");
  Ints starts(dims.size());
  Ints ends(dims.size());
  Ints steps(dims.size(), 1);
  // A bit that is set stands for the edge of that axis.
  int64_t open_starts = (1 << dims.size()) - 1;
  int64_t open_ends = open_starts;
  for (const auto& [axis, start, end, step] : slice->ranges) {
    if (!start.has_size() || !end.has_size()) return NeedsConstants(node);
    // Going down, the formats clamp a start before the first element apart.
    if (step < 0 && start.size() < -std::max<int64_t>(dims[axis].size(), 1))
      return NeedsConstants(node);
    starts[axis] = std::clamp(start.size(), -kFar, kFar);
    steps[axis] = step;
    open_starts ^= 1 << axis;
    const int64_t reach = dims[axis].is_static() ? dims[axis].size() : kFar - 1;
    if (step > 0 ? end.size() >= reach : end.size() < -reach) continue;
    ends[axis] = std::clamp(end.size(), -kFar, kFar);
    open_ends ^= 1 << axis;
  }
  std::vector<Value*> inputs = {slice->input};
  for (const Ints& list : {starts, ends, steps}) {
    GRAPHIR_ASSIGN_OR_RETURN(inputs.emplace_back(), Int32s(builder, list));
  }
  Attributes options;
  if (open_starts != 0) options.Set("begin_mask", open_starts);
  if (open_ends != 0) options.Set("end_mask", open_ends);
  return Write(builder, node, Mover("STRIDED_SLICE", {{kI8, 2}, {kBool, 3}}, 4),
               std::move(inputs), std::move(options));
}

// Circle's indices do not count from the end.
Emitted LowerGather(const Builder& builder, const Node& node) {
  Value* data = node.input(0);
  const auto stated = node.attributes().GetOr<int64_t>("axis", 0);
  if (!stated) return NeedsConstants(node);
  const std::optional<size_t> axis = NormalizeAxis(*stated, data->type());
  const std::optional<Tensor> given =
      node.input(1) ? ViewKnown(*node.input(1)) : std::nullopt;
  if (!axis || !given || !IsSignedInteger(given->element_type()))
    return NeedsConstants(node);
  const Dim size = data->type().dims()[*axis];
  Ints positions = given->ToInts();
  for (int64_t& position : positions) {
    if (position < 0 && size.is_static()) position += size.size();
    if (position < 0) return NeedsConstants(node);
  }
  GRAPHIR_ASSIGN_OR_RETURN(Value * indices,
                           Int32s(builder, positions, given->dims()));
  return Write(builder, node,
               Mover("GATHER", {{kI8, 2}, {kBool, 3}, {kI16, 4}}),
               {data, indices}, AxisOption(static_cast<int64_t>(*axis)));
}

}  // namespace

const std::unordered_map<Op, Lowering>& Lowerings() {
  static const absl::NoDestructor<std::unordered_map<Op, Lowering>> kLowerings({
      {ops::kAdd, Elementwise(2, {"ADD", {{kF32, 1}, {kI32, 1}, {kI64, 4}}})},
      {ops::kCast, Through(LowerCast)},
      {ops::kConcat, Through(LowerConcat)},
      {ops::kDiv, Elementwise(2, {"DIV", {{kF32, 1}, {kI32, 1}}, 2})},
      {Op("Exp"), Elementwise(1, {"EXP"})},
      {ops::kFlatten, Through(LowerReshape)},
      {ops::kGather, Through(LowerGather)},
      {ops::kGelu, Through(LowerGelu)},
      {ops::kIdentity, Through(LowerReshape)},
      {ops::kMul, Elementwise(2, {"MUL", {{kF32, 1}, {kI32, 1}, {kI64, 5}}})},
      {ops::kNeg, Elementwise(1, {"NEG", {{kF32, 1}, {kI32, 1}, {kI64, 1}}})},
      {Op("Relu"), Elementwise(1, {"RELU"})},
      {ops::kReshape, Through(LowerReshape)},
      {ops::kSigmoid, Elementwise(1, {"LOGISTIC"})},
      {ops::kSlice, Through(LowerSlice)},
      {ops::kSplit, Through(LowerSplit)},
      {ops::kSqrt, Elementwise(1, {"SQRT"})},
      {ops::kSqueeze, Through(LowerReshape)},
      {ops::kSub,
       Elementwise(2, {"SUB", {{kF32, 1}, {kI32, 1}, {kI64, 4}}, 3})},
      {ops::kTanh, Elementwise(1, {"TANH"})},
      {ops::kTranspose, Through(LowerTranspose)},
      {ops::kUnsqueeze, Through(LowerReshape)},
  });
  return *kLowerings;
}

Emitted Lower(const Builder& builder, NodeSpec spec) {
  const Lowering& lowering = Lowerings().at(spec.op);
  return lowering(builder, std::move(spec));
}

Emitted Emit(const Builder& builder, NodeSpec spec,
             const std::vector<Type>& results, int version) {
  spec.num_outputs = results.size();
  Node& node = builder.Create(std::move(spec));
  if (version != 1)
    node.set_notes(
        {.format_fields = {{std::string(kVersionKey), absl::StrCat(version)}}});
  for (Value* output : node.outputs())
    output->set_declared_type(results[output->index()]);
  InferTypes(node);
  return std::vector<Value*>(node.outputs().begin(), node.outputs().end());
}

}  // namespace graphir::circle
