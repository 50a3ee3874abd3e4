// From nodes to kernels. Tensors are on the host between nodes, so the host
// also moves axes and repeats operands where a kernel wants another layout.

#include <algorithm>
#include <limits>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "graphir/ops/ivit.h"
#include "kernels/cuda/backend/call.h"

namespace graphir::cuda {
namespace {

using cpu::Axis;
using cpu::Broadcast;
using cpu::Product;
using cpu::Transposed;
using cpu::Unsupported;

Rows RowsFrom(const Ints& dims, size_t axis) {
  return {Product(dims, 0, axis), Product(dims, axis)};
}

Rows LastAxisOf(const Tensor& x) {
  return RowsFrom(x.dims(), std::max<size_t>(x.rank(), 1) - 1);
}

void RunUnary(Call& call, UnaryOp op) {
  const Tensor& x = call.args[0];
  const Result y = call.Make(x.dims());
  Call::Check(Unary(op, call.type(), x.num_elements(), call.Upload(x), y.data,
                    call.stream()));
  call.args.Return(call.Download(y));
}

void RunCast(Call& call) {
  const Tensor& x = call.args[0];
  const ElementType to = call.args.TypeAttribute("to", ElementType::kUnknown);
  if (!IsFloat(to) || to == ElementType::kF64)
    Unsupported("a cast to ", ToString(to));
  // These two are for 8-bit floats.
  call.args.Flag("saturate");
  call.args.String("round_mode", "");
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
  if (y.dims.size() > kMaxBroadcastRank) Unsupported("rank ", y.dims.size());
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

void RunNorm(Call& call, bool centers) {
  const cpu::Args& args = call.args;
  const Ints& dims = args[0].dims();
  const size_t axis = Axis(args.Int("axis", -1), dims.size());
  if (args.TypeAttribute("stash_type", ElementType::kF32) != ElementType::kF32)
    Unsupported("a stash_type other than float32");
  const Ints row(dims.begin() + axis, dims.end());
  const auto per_column = [&](const Tensor* tensor) -> const void* {
    if (!tensor) return nullptr;
    Ints own = tensor->dims();
    for (; own.size() > row.size(); own.erase(own.begin())) {
      if (own.front() != 1) Unsupported("a scale or bias for each row");
    }
    return call.Upload(Broadcast(cpu::Reshaped(*tensor, own), row));
  };
  Ints per_row = dims;
  std::fill(per_row.begin() + axis, per_row.end(), 1);
  const Result y = call.Make(dims);
  const Result means = call.Make(per_row, ElementType::kF32);
  const Result factors = call.Make(per_row, ElementType::kF32);
  const NormArgs norm{.type = call.type(),
                      .rows = RowsFrom(dims, axis),
                      .epsilon = args.Float("epsilon", 1e-5F),
                      .x = call.Upload(args[0]),
                      .gamma = per_column(&args[1]),
                      .beta = per_column(args.Optional(2)),
                      .y = y.data,
                      .means = static_cast<float*>(means.data),
                      .inverse_deviations = static_cast<float*>(factors.data)};
  Call::Check((centers ? LayerNorm : RmsNorm)(norm, call.stream()));
  args.Return(call.Download(y));
  if (args.Wants(1)) args.Return(call.Download(means), 1);
  if (args.Wants(2)) args.Return(call.Download(factors), 2);
}

// Before opset 13 it works on all axes from `axis` on.
void RunSoftmax(Call& call) {
  const bool flattens = call.args.opset() < 13;
  const size_t rank = call.args[0].rank();
  const size_t axis = Axis(call.args.Int("axis", flattens ? 1 : -1), rank);
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (!flattens) std::swap(order[axis], order.back());
  const Tensor x = Transposed(call.args[0], order);
  const Result y = call.Make(x.dims());
  Call::Check(Softmax(call.type(),
                      RowsFrom(x.dims(), flattens ? axis : rank - 1),
                      call.Upload(x), y.data, call.stream()));
  call.args.Return(Transposed(call.Download(y), order));
}

void RunReduce(Call& call, ReduceOp op) {
  const Tensor& x = call.args[0];
  const Ints axes = call.args.List("axes", 1).value_or(Ints());
  const bool all = !call.args.Flag("noop_with_empty_axes") && axes.empty();
  const bool keeps = call.args.Flag("keepdims", true);
  std::vector<bool> reduced(x.rank(), all);
  for (const int64_t axis : axes) reduced[Axis(axis, x.rank())] = true;
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  Ints dims;
  for (const int64_t axis : order) {
    if (keeps || !reduced[axis])
      dims.push_back(reduced[axis] ? 1 : x.dims()[axis]);
  }
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return !reduced[axis]; });
  const Result y = call.Make(dims);
  const int64_t count = Product(dims);
  Call::Check(Reduce(op, call.type(), {count, x.num_elements() / count},
                     call.Upload(Transposed(x, order)), y.data, call.stream()));
  call.args.Return(call.Download(y));
}

void RunConcat(Call& call) {
  Ints dims = call.args[0].dims();
  const size_t axis = Axis(call.args.Int("axis"), dims.size());
  dims[axis] = 0;
  std::vector<ConcatPart> parts;
  for (const Tensor& part : call.args.Tensors()) {
    dims[axis] += part.dims()[axis];
    parts.push_back({call.Upload(part), Product(part.dims(), axis)});
  }
  const Result y = call.Make(dims);
  Call::Check(Concat(call.type(), Product(dims, 0, axis), parts, y.data,
                     call.stream()));
  call.args.Return(call.Download(y));
}

void RunMatMul(Call& call) {
  const Tensor& a = call.args[0];
  const Tensor& b = call.args[1];
  const auto batch_of = [](const Tensor& tensor) {
    return Ints(tensor.dims().begin(),
                tensor.dims().end() - std::min<size_t>(tensor.rank(), 2));
  };
  const Ints batch = cpu::BroadcastDims(batch_of(a), batch_of(b));
  const int64_t k = a.dims().back();
  const int64_t m = a.rank() > 1 ? a.dims()[a.rank() - 2] : 1;
  const int64_t n = b.rank() > 1 ? b.dims().back() : 1;
  const auto matrices = [&](const Tensor& tensor, int64_t rows,
                            int64_t columns) -> Matrices {
    if (tensor.num_elements() == rows * columns) return {call.Upload(tensor)};
    Ints dims = batch;
    dims.insert(dims.end(), {rows, columns});
    return {call.Upload(Broadcast(tensor, dims)), false, rows * columns};
  };
  Ints dims = batch;
  if (a.rank() > 1) dims.push_back(m);
  if (b.rank() > 1) dims.push_back(n);
  const Result y = call.Make(dims);
  Call::Check(MatMul({.type = call.type(),
                      .result_type = call.type(),
                      .batch = Product(batch),
                      .m = m,
                      .n = n,
                      .k = k,
                      .a = matrices(a, m, k),
                      .b = matrices(b, k, n),
                      .c = y.data},
                     call.blas(), call.stream()));
  call.args.Return(call.Download(y));
}

void RunGemm(Call& call) {
  const cpu::Args& args = call.args;
  const Matrices a{call.Upload(args[0]), args.Flag("transA")};
  const Matrices b{call.Upload(args[1]), args.Flag("transB")};
  const Ints dims = {args[0].dims()[a.transposed ? 1 : 0],
                     args[1].dims()[b.transposed ? 0 : 1]};
  const float beta = args.Float("beta", 1);
  const Tensor* addend = args.Optional(2);
  const Result y = addend ? Result{call.Upload(Broadcast(*addend, dims)),
                                   call.element(), dims}
                          : call.Make(dims);
  Call::Check(MatMul({.type = call.type(),
                      .result_type = call.type(),
                      .m = dims[0],
                      .n = dims[1],
                      .k = args[0].dims()[a.transposed ? 0 : 1],
                      .alpha = args.Float("alpha", 1),
                      .beta = addend ? beta : 0,
                      .a = a,
                      .b = b,
                      .c = y.data},
                     call.blas(), call.stream()));
  args.Return(call.Download(y));
}

void RunGru(Call& call) {
  const cpu::Args& args = call.args;
  const auto* names = args.Find<std::vector<std::string>>("activations");
  for (size_t i = 0; names && i < names->size(); ++i) {
    if (!absl::EqualsIgnoreCase((*names)[i], i % 2 == 0 ? "sigmoid" : "tanh"))
      Unsupported("an activation other than the default");
  }
  const bool batch_first = args.Flag("layout");
  const auto swapped = [&](const Tensor& tensor) {
    return batch_first ? Transposed(tensor, {1, 0, 2}) : tensor;
  };
  const Tensor x = swapped(args[0]);
  const int64_t directions = args[2].dims()[0];
  const int64_t hidden = args.Int("hidden_size", args[2].dims()[2]);
  const Tensor* lengths = args.Optional(4);
  const Tensor* initial = args.Optional(5);
  const Result y = call.Make({x.dims()[0], directions, x.dims()[1], hidden});
  const Result last = call.Make({directions, x.dims()[1], hidden});
  const std::string direction = args.String("direction", "forward");
  GruArgs gru{
      .type = call.type(),
      .direction = direction == "forward"   ? Direction::kForward
                   : direction == "reverse" ? Direction::kReverse
                                            : Direction::kBoth,
      .linear_before_reset = args.Flag("linear_before_reset"),
      .clip = args.Float("clip", std::numeric_limits<float>::infinity()),
      .steps = x.dims()[0],
      .batch = x.dims()[1],
      .features = x.dims()[2],
      .hidden = hidden,
      .x = call.Upload(x),
      .w = call.Upload(args[1]),
      .r = call.Upload(args[2]),
      .bias = call.UploadOptional(3),
      .initial = initial ? call.Upload(swapped(*initial)) : nullptr,
      .y = y.data,
      .last = last.data};
  if (lengths) {
    gru.lengths = static_cast<const int32_t*>(
        call.UploadBytes(cpu::Convert(*lengths, ElementType::kI32).bytes()));
  }
  gru.workspace = call.Allocate(GruWorkspaceBytes(gru));
  Call::Check(Gru(gru, call.blas(), call.stream()));
  const Tensor all = call.Download(y);
  args.Return(batch_first ? Transposed(all, {2, 0, 1, 3}) : all);
  args.Return(swapped(call.Download(last)), 1);
}

using IvitKernel = Status (*)(const IvitArgs&, Stream);

// What all six have in common. A gradient has dy before x.
IvitArgs ReadIvit(Call& call, bool is_gradient, const Result& result) {
  const cpu::Args& args = call.args;
  const size_t first = is_gradient ? 1 : 0;
  if (SizeOf(call.type()) == 2) Unsupported("type ", ToString(call.element()));
  const Tensor& scale = args[first + 1];
  if (scale.element_type() != call.element()) Unsupported("a mix of types");
  return {.type = call.type(),
          .rows = LastAxisOf(args[first]),
          .scale = cpu::NumberOf(scale),
          .x = call.Upload(args[first]),
          .result = result.data,
          .bits = static_cast<int>(args.Int("bits", ivit::kDefaultBits)),
          .gamma = call.UploadOptional(first + 2),
          .beta = call.UploadOptional(first + 3),
          .gradient = args.String("gradient", "") == "exact"
                          ? ivit::Gradient::kExact
                          : ivit::Gradient::kStraightThrough,
          .dy = is_gradient ? call.Upload(args[0]) : nullptr};
}

// The output's scales depend on no element of x, so the host works them out.
void RunIvit(Call& call, IvitKernel kernel, auto out_scales) {
  const Result y = call.Make(call.args[0].dims());
  const IvitArgs args = ReadIvit(call, false, y);
  Call::Check(kernel(args, call.stream()));
  call.args.Return(call.Download(y));
  const std::vector<double> scales = out_scales(args);
  call.args.Return(
      Tensor::FromDoubles(call.element(), {std::ssize(scales)}, scales), 1);
}

template <typename Shift>
void RunShift(Call& call, IvitKernel kernel) {
  RunIvit(call, kernel, [](const IvitArgs& args) {
    return std::vector{Shift(args.scale, args.bits).out_scale};
  });
}

void RunILayerNorm(Call& call) {
  RunIvit(call, ILayerNorm, [&](const IvitArgs& args) {
    const ivit::ILayerNorm op(args.scale, args.rows.width);
    std::vector<double> scales;
    for (int64_t i = 0; i < op.width; ++i)
      scales.push_back(op.OutScale(call.args[2].DoubleAt(i)));
    return scales;
  });
}

void RunShiftGrad(Call& call, IvitKernel kernel) {
  const Result dx = call.Make(call.args[1].dims());
  Call::Check(kernel(ReadIvit(call, true, dx), call.stream()));
  call.args.Return(call.Download(dx));
}

void RunILayerNormGrad(Call& call) {
  const Result dx = call.Make(call.args[1].dims());
  const Result dgamma = call.Make(call.args[3].dims());
  const Result dbeta = call.Make(call.args[3].dims());
  IvitArgs args = ReadIvit(call, true, dx);
  args.dgamma = dgamma.data;
  args.dbeta = dbeta.data;
  args.workspace = call.Allocate(ILayerNormGradWorkspaceBytes(args.rows));
  Call::Check(ILayerNormGrad(args, call.stream()));
  call.args.Return(call.Download(dx));
  call.args.Return(call.Download(dgamma), 1);
  call.args.Return(call.Download(dbeta), 2);
}

// `run`, with `choice` for its second argument.
template <typename Choice>
std::function<void(Call&)> With(void (*run)(Call&, Choice), Choice choice) {
  return [=](Call& call) { run(call, choice); };
}

}  // namespace

std::unordered_map<Op, Operator> Operators() {
  using enum Arithmetic;
  using enum GeluForm;
  constexpr std::string_view kRuntime = "com.microsoft";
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
      {Op("Erf"), {With(RunUnary, UnaryOp::kErf)}},
      {Op("Exp"), {With(RunUnary, UnaryOp::kExp)}},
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
      {Op("Sub"), {With(RunBinary, BinaryOp::kSub)}},
      {Op("ReduceMax"), {With(RunReduce, ReduceOp::kMax)}},
      {Op("ReduceMean"), {With(RunReduce, ReduceOp::kMean)}},
      {Op("ReduceSum"), {With(RunReduce, ReduceOp::kSum)}},
      {Op("Cast"), {RunCast}},
      {Op("Concat"), {RunConcat, kExact}},
      {Op("Gemm"), {RunGemm}},
      {Op("MatMul"), {RunMatMul}},
      {Op("GRU"), {RunGru}},
      {Op("LayerNormalization"), {With(RunNorm, true)}},
      {Op("RMSNormalization"), {With(RunNorm, false)}},
      {Op("Softmax"), {RunSoftmax}},
      {Op("Gelu"), {gelu}},
      {Op("Swish"), {With(+swish, 1.0F)}},
      {Op(kRuntime, "BiasGelu"), {erf_gelu}},
      {Op(kRuntime, "FastGelu"), {tanh_gelu}},
      {Op(kRuntime, "Gelu"), {erf_gelu}},
      {Op(kRuntime, "QuickGelu"), {With(+swish, 1.702F)}},
      {ops::kShiftMax, {With(RunShift<ivit::ShiftMax>, &ShiftMax), kExact}},
      {ops::kShiftGelu, {With(RunShift<ivit::ShiftGelu>, &ShiftGelu), kExact}},
      {ops::kILayerNorm, {RunILayerNorm, kExact}},
      {ops::kShiftMaxGrad, {With(RunShiftGrad, &ShiftMaxGrad), kFloat64}},
      {ops::kShiftGeluGrad, {With(RunShiftGrad, &ShiftGeluGrad), kFloat64}},
      {ops::kILayerNormGrad, {RunILayerNormGrad, kFloat64}},
  };
}

}  // namespace graphir::cuda
