// The operators that compute each element by itself.

#include <cmath>
#include <string_view>

#include "kernels/cuda/backend/operators.h"

namespace graphir::cuda {
namespace {

using cpu::Unsupported;

void RunFunction(Call& call, UnaryFunction function) {
  const Tensor& x = call.args[0];
  const Result y = call.Make(x.dims());
  Call::Check(Unary(function, call.type(), x.num_elements(), call.Upload(x),
                    y.data, call.stream()));
  call.args.Return(call.Download(y));
}

void RunUnary(Call& call, UnaryOp op) { RunFunction(call, {op}); }

void RunClip(Call& call) {
  const auto bound = [&](std::string_view name, size_t index,
                         float none) -> float {
    const Tensor* input = call.args.Optional(index);
    return input ? input->DoubleAt(0) : call.args.Float(name, none);
  };
  RunFunction(call, {UnaryOp::kClip, bound("min", 1, -INFINITY),
                     bound("max", 2, INFINITY)});
}

void RunHardSigmoid(Call& call) {
  RunFunction(call, {UnaryOp::kHardSigmoid, call.args.Float("alpha", 0.2F),
                     call.args.Float("beta", 0.5F)});
}

void RunLeakyRelu(Call& call) {
  RunFunction(call, {UnaryOp::kLeakyRelu, call.args.Float("alpha", 0.01F)});
}

void RunCast(Call& call) {
  const Tensor& x = call.args[0];
  const ElementType to = call.args.TypeAttribute("to", ElementType::kUnknown);
  if (!IsFloat(to) || to == ElementType::kF64)
    Unsupported("a cast to ", ToString(to));
  // These two are for 8-bit floats.
  call.Ignore({"saturate", "round_mode"});
  const Result y = call.Make(x.dims(), to);
  Call::Check(Cast(call.type(), DataTypeOf(to), x.num_elements(),
                   call.Upload(x), y.data, call.stream()));
  call.args.Return(call.Download(y));
}

void RunBinary(Call& call, BinaryOp op) {
  if (call.args.num_inputs() != 2) Unsupported("other than two inputs");
  const Tensor& a = call.args[0];
  Tensor b = call.args[1];
  // An exponent may be of any type.
  if (op == BinaryOp::kPow) {
    const Tensor converted = cpu::Convert(b, call.element());
    if (cpu::Convert(converted, b.element_type()) == b) b = converted;
  }
  const Result y = call.Make(cpu::BroadcastDims(a.dims(), b.dims()));
  if (y.dims.size() > kMaxRank) Unsupported("rank ", y.dims.size());
  Call::Check(Binary({op, call.type(), a.dims(), b.dims(), call.Upload(a),
                      call.Upload(b), y.data},
                     call.stream()));
  call.args.Return(call.Download(y));
}

void RunGelu(Call& call, GeluForm form, float alpha = 0) {
  const Tensor& x = call.args[0];
  const Result y = call.Make(x.dims());
  Call::Check(Gelu({.type = call.type(),
                    .form = form,
                    .alpha = alpha,
                    .rows = LastAxisOf(x),
                    .x = call.Upload(x),
                    .bias = call.UploadOptional(1),
                    .y = y.data},
                   call.stream()));
  call.args.Return(call.Download(y));
}

}  // namespace

OperatorTable ElementwiseOperators() {
  using enum GeluForm;
  const auto erf_gelu = [](Call& call) { RunGelu(call, kErf); };
  const auto tanh_gelu = [](Call& call) { RunGelu(call, kTanh); };
  const auto gelu = [](Call& call) {
    RunGelu(call, call.args.String("approximate", "") == "tanh" ? kTanh : kErf);
  };
  const auto swish = [](Call& call, float usual_alpha) {
    RunGelu(call, kSigmoid, call.args.Float("alpha", usual_alpha));
  };
  return {
      {Op("Abs"), {With(RunUnary, UnaryOp::kAbs)}},
      {Op("Clip"), {RunClip}},
      {Op("Erf"), {With(RunUnary, UnaryOp::kErf)}},
      {Op("Exp"), {With(RunUnary, UnaryOp::kExp)}},
      {Op("HardSigmoid"), {RunHardSigmoid}},
      {Op("HardSwish"), {With(RunUnary, UnaryOp::kHardSwish)}},
      {Op("LeakyRelu"), {RunLeakyRelu}},
      {Op("Log"), {With(RunUnary, UnaryOp::kLog)}},
      {Op("Neg"), {With(RunUnary, UnaryOp::kNeg)}},
      {Op("Reciprocal"), {With(RunUnary, UnaryOp::kReciprocal)}},
      {Op("Relu"), {With(RunUnary, UnaryOp::kRelu)}},
      {Op("Sigmoid"), {With(RunUnary, UnaryOp::kSigmoid)}},
      {Op("Sqrt"), {With(RunUnary, UnaryOp::kSqrt)}},
      {Op("Tanh"), {With(RunUnary, UnaryOp::kTanh)}},
      {Op("Add"), {With(RunBinary, BinaryOp::kAdd)}},
      {Op("Div"), {With(RunBinary, BinaryOp::kDiv)}},
      {Op("Max"), {With(RunBinary, BinaryOp::kMax)}},
      {Op("Min"), {With(RunBinary, BinaryOp::kMin)}},
      {Op("Mul"), {With(RunBinary, BinaryOp::kMul)}},
      {Op("Pow"), {With(RunBinary, BinaryOp::kPow)}},
      {Op("PRelu"), {With(RunBinary, BinaryOp::kPRelu)}},
      {Op("Sub"), {With(RunBinary, BinaryOp::kSub)}},
      {Op("Cast"), {RunCast}},
      {Op("Gelu"), {gelu}},
      {Op("Swish"), {With(+swish, 1.0F)}},
      {ort::kBiasGelu, {erf_gelu}},
      {ort::kFastGelu, {tanh_gelu}},
      {ort::kGelu, {erf_gelu}},
      {ort::kQuickGelu, {With(+swish, 1.702F)}},
  };
}

}  // namespace graphir::cuda
