// The operators that ONNX Runtime's quantiser writes beside QLinearConv. Each
// is a standard one between DequantizeLinear and QuantizeLinear. The runtime
// orders that arithmetic otherwise, so near a tie it may differ by one step.

#include <initializer_list>
#include <string>
#include <vector>

#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/standard.h"
#include "lib/targets/onnxruntime/kernels/kernels.h"

namespace graphir::cpu {
namespace {

// The scale is input `index`, and the zero point the one after it.
std::vector<Datum> WithParameters(const Args& args, const Tensor& x,
                                  size_t index, ElementType stored) {
  const Tensor* zero_point = args.Optional(index + 1);
  return {x, Reshaped(args[index], {}),
          zero_point ? Reshaped(*zero_point, {}) : Tensor::Scalar(stored, 0)};
}

// Input `index`, whose scale and zero point follow it.
Tensor RealAt(const Args& args, size_t index) {
  const Tensor& x = args[index];
  return Standard("DequantizeLinear",
                  WithParameters(args, x, index + 1, x.element_type()));
}

void ReturnQuantized(const Args& args, const Tensor& real, size_t scale) {
  args.Return(
      Standard("QuantizeLinear",
               WithParameters(args, real, scale, args[0].element_type())));
}

Attributes Forwarded(const Args& args,
                     std::initializer_list<const char*> names) {
  Attributes attributes;
  for (const char* name : names) {
    if (const Attribute* given = args.context().attribute(name))
      attributes.Set(name, *given);
  }
  return attributes;
}

void QLinearUnary(const Args& args, const char* op,
                  const Attributes& attributes = {}) {
  ReturnQuantized(args, Standard(op, {RealAt(args, 0)}, attributes), 3);
}

void QLinearBinary(const Args& args, const char* op) {
  ReturnQuantized(args, Standard(op, {RealAt(args, 0), RealAt(args, 3)}), 6);
}

void QLinearPool(const Args& args, const char* op,
                 const Attributes& attributes = {}) {
  if (args.Flag("channels_last")) Unsupported("channels_last");
  QLinearUnary(args, op, attributes);
}

void QLinearConcat(Args& args) {
  std::vector<Tensor> parts = {RealAt(args, 2)};
  for (size_t i = 5; i < args.num_inputs(); i += 3)
    parts.push_back(RealAt(args, i));
  ReturnQuantized(args, Concatenated(parts, args.Int("axis")), 0);
}

void QGemm(Args& args) {
  Require(args[0].rank() == 2 && args[3].rank() == 2, "it needs two matrices");
  const auto matrix = [&](size_t index, const char* flag) {
    return args.Flag(flag) ? Transposed(args[index], {1, 0}) : args[index];
  };
  Tensor sums =
      Standard("MatMulInteger", {matrix(0, "transA"), matrix(3, "transB"),
                                 Reshaped(args[2], {}), args[5]});
  if (const Tensor* bias = args.Optional(6))
    sums = Standard("Add", {sums, Broadcast(*bias, sums.dims())});
  RequireFloat(args[1]);
  const ElementType element = args[1].element_type();
  const Tensor left =
      Tensor::Scalar(element, NumberOf(args[1]) * args.Float("alpha", 1));
  const Tensor scale = Broadcast(Standard("Mul", {left, args[4]}), sums.dims());
  const Tensor real = Standard("Mul", {Convert(sums, element), scale});
  if (!args.Optional(7) && !args.Optional(8)) return args.Return(real);
  Require(args.Optional(8), "its result has a scale but no zero point");
  ReturnQuantized(args, real, 7);
}

// These two have the standard operators' names, and more types than old opsets.
void AsStandard(Args& args) {
  args.Return(Standard(args.context().node().op().name(),
                       {args[0], args[1], DatumAt(args, 2)},
                       Forwarded(args, {"axis"})));
}

}  // namespace

void AddQLinearKernels(KernelTable& table) {
  const auto add = [&](const std::string& name,
                       const std::function<void(Args&)>& kernel) {
    Register(table, "com.microsoft." + name, kernel);
  };
  add("DequantizeLinear", AsStandard);
  add("QuantizeLinear", AsStandard);
  add("QGemm", QGemm);
  add("QLinearAdd", [](Args& args) { QLinearBinary(args, "Add"); });
  add("QLinearMul", [](Args& args) { QLinearBinary(args, "Mul"); });
  add("QLinearConcat", QLinearConcat);
  add("QLinearSigmoid", [](Args& args) { QLinearUnary(args, "Sigmoid"); });
  add("QLinearLeakyRelu", [](Args& args) {
    QLinearUnary(args, "LeakyRelu", Forwarded(args, {"alpha"}));
  });
  add("QLinearGlobalAveragePool",
      [](Args& args) { QLinearPool(args, "GlobalAveragePool"); });
  add("QLinearAveragePool", [](Args& args) {
    if (args.Flag("ceil_mode")) Unsupported("ceil_mode");
    QLinearPool(args, "AveragePool",
                Forwarded(args, {"auto_pad", "count_include_pad",
                                 "kernel_shape", "pads", "strides"}));
  });
}

}  // namespace graphir::cpu
