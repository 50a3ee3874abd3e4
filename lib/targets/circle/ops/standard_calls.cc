// The builtins that are a standard operator, once their options and constant
// operands are read as its attributes.

#include <algorithm>
#include <string_view>
#include <utility>

#include "graphir/ops/standard.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

using Reading = std::optional<StandardCall>;

bool IsJust(const Node& node, size_t num_inputs, Options options) {
  return HasOnly(node, options) && node.inputs().size() == num_inputs &&
         std::ranges::all_of(node.inputs(), [](const Value* input) {
           return input && IsPlain(*input);
         });
}

// No axes would mean none here, and all to the standard operator.
Reading ReadReducer(const Node& node, std::string_view standard) {
  if (!IsJust(node, 2, {"keep_dims"})) return std::nullopt;
  const std::optional<Ints> axes = ViewInts(*node.input(1));
  const auto keeps = node.attributes().GetOr<int64_t>("keep_dims", 0);
  if (!axes || axes->empty() || !keeps) return std::nullopt;
  return {{Op(standard),
           1,
           {{"axes", *axes}, {"keepdims", *keeps}},
           {{"keepdims", 1}}}};
}

Reading ReadSoftmax(const Node& node, std::string_view standard) {
  const float unit = standard == "Softmax" ? 0 : 1;
  if (!IsJust(node, 1, {"beta"}) || node.attributes().GetOr("beta", unit) != 1)
    return std::nullopt;
  return {{Op(standard), 1, {}, {{"axis", -1}}}};
}

Reading ReadLeakyRelu(const Node& node, std::string_view standard) {
  const std::optional<float> alpha = node.attributes().GetOr("alpha", 0.0F);
  if (!IsJust(node, 1, {"alpha"}) || !alpha) return std::nullopt;
  return {{Op(standard), 1, {{"alpha", *alpha}}, {{"alpha", 0.01}}}};
}

template <int Low, int High>
Reading ReadClamp(const Node& node, std::string_view standard) {
  if (!IsJust(node, 1, {})) return std::nullopt;
  return {{Op(standard), 1, {{"min", double{Low}}, {"max", double{High}}}}};
}

Reading ReadBinary(const Node& node, std::string_view standard) {
  if (!IsJust(node, 2, {"asymmetric_quantize_inputs"})) return std::nullopt;
  return {{Op(standard), 2}};
}

// A size of 0 means 0.
Reading ReadReshape(const Node& node, std::string_view standard) {
  if (!IsJust(node, 2, {"new_shape"})) return std::nullopt;
  const std::optional<Ints> sizes = ViewInts(*node.input(1));
  const bool has_zero = !sizes || std::ranges::count(*sizes, 0) > 0;
  return {{Op(standard), 2, {{"allowzero", has_zero}}, {{"allowzero", 0}}}};
}

Reading ReadTranspose(const Node& node, std::string_view standard) {
  const std::optional<TransposeView> view = ViewTranspose(node);
  if (!view || !IsJust(node, 2, {})) return std::nullopt;
  return {{Op(standard), 1, {{"perm", view->permutation}}}};
}

// Its operand has a row for each axis: the amounts before and after.
Reading ReadPad(const Node& node, std::string_view standard) {
  const bool fills = node.op().name() == "PADV2";
  const auto rows = IsJust(node, fills ? 3 : 2, {})
                        ? ViewConstant(*node.input(1))
                        : std::nullopt;
  if (!rows || !IsInteger(rows->element_type()) || rows->rank() != 2 ||
      rows->dims()[1] != 2)
    return std::nullopt;
  Ints pads;
  for (const int64_t side : {0, 1}) {
    for (int64_t axis = 0; axis < rows->dims()[0]; ++axis)
      pads.push_back(rows->IntAt(2 * axis + side));
  }
  StandardCall call{Op(standard), 1, {{"pads", pads}}, {{"mode", "constant"}}};
  if (!fills) return call;
  const std::optional<ScalarView> fill = ViewScalar(*node.input(2));
  if (!fill || RoundTo(ElementType::kF32, fill->number) != fill->number)
    return std::nullopt;
  call.attributes.Set("value", fill->number);
  return call;
}

constexpr struct {
  std::string_view builtin;
  std::string_view standard;
  Reading (*read)(const Node&, std::string_view);
} kReadings[] = {{"BATCH_MATMUL", "MatMul", ReadBinary},
                 {"LEAKY_RELU", "LeakyRelu", ReadLeakyRelu},
                 {"LOG_SOFTMAX", "LogSoftmax", ReadSoftmax},
                 {"MEAN", "ReduceMean", ReadReducer},
                 {"PAD", "Pad", ReadPad},
                 {"PADV2", "Pad", ReadPad},
                 {"PRELU", "PRelu", ReadBinary},
                 {"REDUCE_MAX", "ReduceMax", ReadReducer},
                 {"REDUCE_MIN", "ReduceMin", ReadReducer},
                 {"REDUCE_PROD", "ReduceProd", ReadReducer},
                 {"RELU6", "Clip", ReadClamp<0, 6>},
                 {"RELU_0_TO_1", "Clip", ReadClamp<0, 1>},
                 {"RELU_N1_TO_1", "Clip", ReadClamp<-1, 1>},
                 {"RESHAPE", "Reshape", ReadReshape},
                 {"SOFTMAX", "Softmax", ReadSoftmax},
                 {"SUM", "ReduceSum", ReadReducer},
                 {"TRANSPOSE", "Transpose", ReadTranspose}};

}  // namespace

std::optional<StandardCall> StandardCallOf(const Node& node) {
  if (node.op().domain() != kDomain || node.outputs().size() != 1 ||
      !node.output(0) || !IsPlain(*node.output(0)) || !Applies(node, node.op()))
    return std::nullopt;
  for (const auto& [builtin, standard, read] : kReadings) {
    if (builtin == node.op().name()) return read(node, standard);
  }
  return std::nullopt;
}

}  // namespace graphir::circle
