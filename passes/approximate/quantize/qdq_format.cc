#include <algorithm>
#include <string_view>
#include <utility>

#include "graphir/ops/standard.h"
#include "passes/approximate/quantize/forms.h"
#include "passes/approximate/quantize/integer_format.h"

namespace graphir::approximate {
namespace {

using enum ElementType;
using enum IntegerKernel::Kind;

// Those of which ONNX Runtime makes integer kernels, or that it runs on
// integers as they are.
constexpr std::pair<std::string_view, IntegerKernel::Kind> kKernels[] = {
    {"Add", kRescales},          {"AveragePool", kRescales},
    {"Clip", kClamps},           {"Concat", kSharesScale},
    {"Flatten", kSharesScale},   {"GlobalAveragePool", kRescales},
    {"LeakyRelu", kRescales},    {"MaxPool", kSharesScale},
    {"Mul", kRescales},          {"Relu", kClamps},
    {"Reshape", kSharesScale},   {"Sigmoid", kRescales},
    {"Slice", kSharesScale},     {"Squeeze", kSharesScale},
    {"Transpose", kSharesScale}, {"Unsqueeze", kSharesScale}};

// Activations are stored as uint8, for which ONNX Runtime has the most kernels.
constexpr int64_t kUnsignedShift = 128;

// ONNX Runtime's integer kernel knows no dilations, and counts the padding that
// `ceil_mode` adds. It is taken wherever Q/DQ stands on both sides of a pool,
// so a Sum of one operand keeps it away.
void AvoidFaultyPool(Emitter& emit, NodeSpec& pool) {
  const Ints* dilations = pool.attributes.Get<Ints>("dilations");
  if (dilations && std::ranges::count(*dilations, 1) == std::ssize(*dilations))
    pool.attributes.Erase("dilations");
  const auto is_set = [&](std::string_view name) {
    return pool.attributes.GetOr<int64_t>(name, 0) != 0;
  };
  if (pool.attributes.Find("dilations") ||
      (is_set("ceil_mode") && is_set("count_include_pad")))
    pool.inputs[0] = emit.Call("Sum", {pool.inputs[0]});
}

class QdqFormat final : public IntegerFormat {
  std::optional<IntegerKernel> KernelOf(const Node& node) const override {
    for (const auto& [name, kind] : kKernels) {
      if (Applies(node, Op(name))) return IntegerKernel{kind};
    }
    return std::nullopt;
  }

  Grid GridFor(const Layer& layer) const override {
    Require(layer.kind == Layer::Kind::kDense || layer.node->op() == ops::kConv,
            "has no int8 kernel: use mode=weights");
    return {.limits_pairs = layer.kind != Layer::Kind::kDepthwise};
  }

  bool GivesIntegers(const Layer& layer) const override {
    return layer.kind != Layer::Kind::kDense;
  }

  bool ShunsFloats() const override { return false; }

  std::pair<Tensor, int64_t> LayOut(const Layer& layer,
                                    const Rounded& rounded) const override {
    if (layer.kind == Layer::Kind::kDense) return {StepsForMatMul(rounded), 1};
    return {StepsLike(layer, rounded), 0};
  }

  Value* Quantize(Emitter& emit, Value* real,
                  const Quantization& by) const override {
    emit.RequireOpset(kChannelScalesOpset);
    Quantization stored = by;
    stored.zero_points[0] += kUnsignedShift;
    const Node* source = real->producer();
    if (source && IsDequantize(*source) && ElementOf(source->input(0)) == kU8 &&
        ViewQuantization(*source) == stored)
      return real;
    Value* scale = emit.Constant(Tensor::Scalar(kF32, stored.scales[0]));
    Value* zero = emit.Constant(Tensor::Scalar(kU8, stored.zero_points[0]));
    return emit.Call(
        "DequantizeLinear",
        {emit.Call("QuantizeLinear", {real, scale, zero}), scale, zero});
  }

  Value* Constant(Emitter& emit, const Tensor& steps,
                  const Quantization& by) const override {
    const Ints sizes =
        by.is_per_tensor() ? Ints() : Ints{std::ssize(by.scales)};
    return emit.Call(
        "DequantizeLinear",
        {emit.Constant(steps),
         emit.Constant(Tensor::FromDoubles(kF32, sizes, by.scales)),
         emit.Constant(
             Tensor::FromInts(steps.element_type(), sizes, by.zero_points))},
        by.is_per_tensor() ? Attributes() : Attributes{{"axis", by.axis}});
  }

  Value* Apply(Emitter& emit, const Node& node, const Layer* layer,
               Values operands,
               const std::optional<Quantization>& result) const override {
    NodeSpec spec{node.op(), std::move(operands), node.attributes()};
    if (layer && layer->kind == Layer::Kind::kDense) {
      // The weights have taken in the other attributes.
      spec.op = node.op() == ops::kGemm ? ops::kGemm : ops::kMatMul;
      spec.attributes = {};
      if (spec.op == ops::kMatMul) spec.inputs.resize(2);
    }
    if (spec.op == Op("AveragePool")) AvoidFaultyPool(emit, spec);
    Value* real = emit.Emit(std::move(spec)).front();
    return result ? Quantize(emit, real, *result) : real;
  }
};

}  // namespace

std::shared_ptr<const IntegerFormat> IntegerFormat::Qdq() {
  return std::make_shared<QdqFormat>();
}

}  // namespace graphir::approximate
