#include "lib/targets/circle/kernels/quantized.h"

#include <map>
#include <utility>
#include <vector>

#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

using graphir::circle::Scales;

// Runs QuantizeLinear or DequantizeLinear.
Tensor Rescaled(std::string_view op, const Tensor& x, const Quantization& by,
                ElementType real, ElementType stored) {
  const Ints dims(by.is_per_tensor() ? 0 : 1, std::ssize(by.scales));
  return Standard(op,
                  {x, Tensor::FromDoubles(real, dims, by.scales),
                   Tensor::FromInts(stored, dims, by.zero_points)},
                  {{"axis", by.axis}});
}

Tensor Dequantized(const Tensor& x, const Quantization& by, ElementType real) {
  // ONNX has no such operator for the biases of 16-bit layers.
  if (x.element_type() == ElementType::kI64)
    return Standard(
        "Mul", {Convert(x, real),
                Tensor::FromDoubles(real, {std::ssize(by.scales)}, by.scales)});
  return Rescaled("DequantizeLinear", x, by, real, x.element_type());
}

Tensor Quantized(const Tensor& x, const Quantization& by, ElementType stored) {
  RequireFloat(x);
  return Rescaled("QuantizeLinear", x, by, x.element_type(), stored);
}

class RealContext final : public KernelContext {
 public:
  RealContext(KernelContext& outer, const Scales& scales)
      : outer_(outer), scales_(scales) {}

  const Datum* input(size_t index) override {
    const Datum* stored = outer_.input(index);
    if (!stored || !stored->tensor()) return stored;
    const std::optional<Quantization>& by = scales_.inputs[index];
    if (!by) return stored;
    const auto [real, is_new] = inputs_.try_emplace(index);
    if (is_new)
      real->second =
          Dequantized(*stored->tensor(), *by, ResultType(ElementType::kF32));
    return &real->second;
  }

  void set_output(size_t index, Datum datum) override {
    if (index >= graphir::circle::NumResults(node()) || !node().output(index))
      return;
    if (const std::optional<Quantization>& by = scales_.outputs[index];
        by && datum.tensor())
      datum = Quantized(*datum.tensor(), *by,
                        node().output(index)->type().element_type());
    outer_.set_output(index, std::move(datum));
  }

  const Node& node() const override { return outer_.node(); }
  const Attribute* attribute(std::string_view name) override {
    return outer_.attribute(name);
  }
  ElementType ResultType(ElementType element) const override {
    return outer_.ResultType(element);
  }
  absl::StatusOr<std::vector<Datum>> RunRegion(
      const Graph& region, std::vector<Datum> arguments) override {
    return outer_.RunRegion(region, std::move(arguments));
  }
  absl::StatusOr<std::vector<Datum>> RunFunction(
      FunctionRef function, std::vector<Datum> arguments) override {
    return outer_.RunFunction(function, std::move(arguments));
  }

 private:
  KernelContext& outer_;
  const Scales& scales_;
  std::map<size_t, Datum> inputs_;
};

}  // namespace

void RunOnRealNumbers(const Scales& scales,
                      const std::function<void(Args&)>& kernel,
                      const Args& args) {
  RealContext context(args.context(), scales);
  Args real(context);
  kernel(real);
}

Tensor RoundedLike(const Args& args, size_t index, const Tensor& real) {
  const Node& node = args.context().node();
  Require(node.input(index), "input ", index, " is missing");
  const std::optional<Quantization> by =
      OrThrow(graphir::circle::ScalesOf(node)).inputs[index];
  if (!by) return real;
  return Dequantized(
      Quantized(real, *by, node.input(index)->type().element_type()), *by,
      real.element_type());
}

}  // namespace graphir::cpu::circle
