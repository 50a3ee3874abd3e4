#include "passes/common/integer_builtins.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/numbers.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"

namespace graphir::builtins {
namespace {

using enum Kernel::Kind;

constexpr Kernel kKernels[] = {{"ADD", kRescales, 2},
                               {"AVERAGE_POOL_2D", kKeeps, 2},
                               {"CONCATENATION", kKeeps, 2},
                               {"CONV_2D", kLayer, 3},
                               {"DEPTHWISE_CONV_2D", kLayer, 3, 3},
                               {"FULLY_CONNECTED", kLayer, 4},
                               {"HARD_SWISH", kRescales, 1},
                               {"LEAKY_RELU", kRescales, 2},
                               {"LOGISTIC", kFraction, 2},
                               {"MAX_POOL_2D", kMoves, 2},
                               {"MEAN", kRescales, 2},
                               {"MUL", kMultiplies, 3},
                               {"PAD", kMoves, 2},
                               {"RELU", kRescales, 2},
                               {"RELU6", kRescales, 2},
                               {"RESHAPE", kMoves, 1},
                               {"RESIZE_NEAREST_NEIGHBOR", kMoves, 2},
                               {"SLICE", kMoves, 2},
                               {"SOFTMAX", kFraction, 2},
                               {"SQUEEZE", kMoves, 1},
                               {"STRIDED_SLICE", kMoves, 2},
                               {"SUB", kRescales, 2},
                               {"TANH", kSignedFraction, 2},
                               {"TRANSPOSE", kMoves, 2}};
constexpr int kDenseByChannelVersion = 12;

// Outside of this, XNNPACK refuses the model, and some of LiteRT's kernels
// abort.
void RequireModerate(double ratio, double least, double limit = 256) {
  Require(ratio >= least && ratio < limit,
          "stays in floats, as its scales are too far apart");
}

Quantization ScalesOn(const Value* integers) {
  return ViewQuantization(*integers).value_or(Quantization());
}

}  // namespace

std::optional<Quantization> Kernel::FixedScale() const {
  if (kind == kFraction) return Quantization{{1.0 / 256}, {-128}};
  if (kind == kSignedFraction) return Quantization{{1.0 / 128}, {0}};
  return std::nullopt;
}

const Kernel* KernelOf(const Node* node) {
  if (!node || node->op().domain() != circle::kDomain ||
      node->outputs().size() != 1 || !node->output(0) || !node->input(0))
    return nullptr;
  const auto* found =
      std::ranges::find(kKernels, node->op().name(), &Kernel::name);
  return found == std::end(kKernels) ? nullptr : found;
}

void RequireFittingScales(const Kernel& kernel, const Values& inputs,
                          const Quantization& result) {
  double product = 1;
  for (const Value* input :
       std::span(inputs).first(kernel.kind == kLayer ? 1 : inputs.size())) {
    if (!input || !circle::IsQuantized(*input)) continue;
    const Quantization by = ScalesOn(input);
    Require(by.is_per_tensor(),
            "stays in floats, as an operand has a scale for each channel");
    product *= by.scales[0];
    if (kernel.kind == kRescales)
      RequireModerate(by.scales[0] / result.scales[0], 0x1p-8,
                      kernel.name == "HARD_SWISH" ? 128 : 256);
    Require(kernel.kind != kKeeps || by == result,
            "stays in floats, as its result has another scale than its input");
  }
  if (kernel.kind == kMultiplies)
    RequireModerate(product / result.scales[0], 0x1p-16);
  if (kernel.kind == kLayer) {
    for (const double scale : ScalesOn(inputs[1]).scales)
      RequireModerate(scale * product / result.scales[0], 0x1p-32);
  }
  Require(kernel.FixedScale().value_or(result) == result,
          "stays in floats, as its result is not in steps of ",
          kernel.kind == kFraction ? "1/256 from -128" : "1/128 from 0");
}

Value* Again(const Node& node, Values inputs, ElementType element,
             const Quantization& by, Emitter& emit) {
  const Kernel& kernel = *KernelOf(&node);
  int version =
      kernel.name == "FULLY_CONNECTED" && !ScalesOn(inputs[1]).is_per_tensor()
          ? kDenseByChannelVersion
          : kernel.version;
  const std::string* stated = node.notes().FindFormatField(circle::kVersionKey);
  if (int own = 0; stated && absl::SimpleAtoi(*stated, &own))
    version = std::max(version, own);
  return CallWithScales({node.op(), std::move(inputs), node.attributes()},
                        version,
                        node.output(0)->type().WithElementType(element),
                        circle::QuantizationNotes(by), emit);
}

Value* CallWithScales(NodeSpec spec, int version, const Type& type, Notes notes,
                      Emitter& emit) {
  Node& node = emit.builder().Create(std::move(spec));
  if (version != 1)
    node.set_notes({.format_fields = {{std::string(circle::kVersionKey),
                                       std::to_string(version)}}});
  Value* result = node.output(0);
  result->set_type(type);
  result->set_declared_type(type);
  result->set_notes(std::move(notes));
  return result;
}

Value* Quantized(Value* real, const Quantization& by, ElementType stored,
                 Emitter& emit) {
  return CallWithScales({Op(circle::kDomain, "QUANTIZE"), {real}},
                        stored == ElementType::kI16 ? 2 : 1,
                        real->type().WithElementType(stored),
                        circle::QuantizationNotes(by), emit);
}

Value* Dequantized(Value* integers, Emitter& emit) {
  const ElementType stored = ElementOf(integers);
  const int version = !ScalesOn(integers).is_per_tensor() ? 5
                      : stored == ElementType::kI16       ? 3
                      : stored == ElementType::kI8        ? 2
                                                          : 1;
  return CallWithScales(
      {Op(circle::kDomain, "DEQUANTIZE"), {integers}}, version,
      integers->type().WithElementType(ElementType::kF32), {}, emit);
}

Value* QuantizedConstant(const Tensor& data, const Quantization& by,
                         std::string name, Emitter& emit) {
  Value* constant = emit.Constant(data);
  constant->set_name(std::move(name));
  constant->set_notes(circle::QuantizationNotes(by));
  return constant;
}

}  // namespace graphir::builtins
