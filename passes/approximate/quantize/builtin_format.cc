#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ops/circle_tensors.h"
#include "passes/approximate/quantize/forms.h"
#include "passes/approximate/quantize/integer_format.h"
#include "passes/common/builtins.h"
#include "passes/common/integer_builtins.h"

namespace graphir::approximate {
namespace {

// onert-micro computes these wrongly in int8.
constexpr std::string_view kWrongInMicro[] = {"LEAKY_RELU", "LOGISTIC", "MUL",
                                              "RELU", "RELU6"};

class BuiltinFormat final : public IntegerFormat {
 public:
  explicit BuiltinFormat(const Target& target) : target_(target) {}

 private:
  bool MayRunInMicro() const {
    return target_.format == "circle" && target_.name != "onert";
  }

  bool HasInt8Kernel(const Node& node) const {
    if (MayRunInMicro() &&
        std::ranges::count(kWrongInMicro, node.op().name()) > 0)
      return false;
    return target_.legal.empty() ||
           std::ranges::any_of(
               target_.legal.FormsOf(node.op()), [](const OpForm& form) {
                 return form.types.empty() ||
                        std::ranges::count(form.types, ElementType::kI8) > 0;
               });
  }

  std::optional<IntegerKernel> KernelOf(const Node& node) const override {
    using enum builtins::Kernel::Kind;
    const builtins::Kernel* kernel = builtins::KernelOf(&node);
    if (!kernel || kernel->kind == kLayer || !HasInt8Kernel(node))
      return std::nullopt;
    return IntegerKernel{kernel->kind == kMoves || kernel->kind == kKeeps
                             ? IntegerKernel::Kind::kSharesScale
                             : IntegerKernel::Kind::kRescales,
                         kernel->FixedScale()};
  }

  // onert-micro reads only the first scale of a dense layer.
  Grid GridFor(const Layer& layer) const override {
    Require(HasInt8Kernel(*layer.node), "needs an int8 kernel, which ",
            target_.name, " lacks");
    return {.is_per_tensor =
                MayRunInMicro() && layer.kind == Layer::Kind::kDense};
  }

  bool GivesIntegers(const Layer&) const override { return true; }

  bool ShunsFloats() const override { return true; }

  std::pair<Tensor, int64_t> LayOut(const Layer& layer,
                                    const Rounded& rounded) const override {
    return {StepsLike(layer, rounded), layer.order[0]};
  }

  Value* Quantize(Emitter& emit, Value* real,
                  const Quantization& by) const override {
    if (const std::optional<Tensor> data = ViewConstant(*real)) {
      std::vector<double> steps = data->ToDoubles();
      for (double& step : steps)
        step = std::round(step / by.scales[0]) +
               static_cast<double>(by.zero_points[0]);
      return Constant(
          emit, Tensor::FromDoubles(ElementType::kI8, data->dims(), steps), by);
    }
    const Node* source = real->producer();
    Value* integers = source && source->op() == builtins::Named("DEQUANTIZE")
                          ? source->input(0)
                          : nullptr;
    const std::optional<Quantization> own =
        integers && ElementOf(integers) == ElementType::kI8
            ? ViewQuantization(*integers)
            : std::nullopt;
    if (own == by) return integers;
    // Only LiteRT takes int8 to another scale, and only to a near one.
    const bool rescales =
        own && own->is_per_tensor() && target_.format == "tflite" &&
        std::abs(std::log2(own->scales[0] / by.scales[0])) < 7;
    return builtins::Quantized(rescales ? integers : real, by, ElementType::kI8,
                               emit);
  }

  Value* Constant(Emitter& emit, const Tensor& steps,
                  const Quantization& by) const override {
    return builtins::QuantizedConstant(steps, by, "", emit);
  }

  Value* Apply(Emitter& emit, const Node& node, const Layer*, Values operands,
               const std::optional<Quantization>& result) const override {
    if (!result) Refuse(kMalformed);
    builtins::RequireFittingScales(*builtins::KernelOf(&node), operands,
                                   *result);
    return builtins::Dequantized(
        builtins::Again(node, std::move(operands), ElementType::kI8, *result,
                        emit),
        emit);
  }

  const Target& target_;
};

}  // namespace

std::shared_ptr<const IntegerFormat> IntegerFormat::Builtins(
    const Target& target) {
  return std::make_shared<BuiltinFormat>(target);
}

}  // namespace graphir::approximate
