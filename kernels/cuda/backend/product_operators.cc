// Products of matrices, and convolutions.

#include <algorithm>
#include <string>
#include <utility>

#include "kernels/cuda/backend/operators.h"
#include "lib/eval/cpu/window.h"

namespace graphir::cuda {
namespace {

using cpu::Broadcast;
using cpu::Product;
using cpu::Transposed;
using cpu::Unsupported;

float AlphaOf(const cpu::Args& args) {
  const float alpha = args.Float("alpha", 1);
  // A BLAS need not read the matrices then, and so may lose their NaNs.
  if (alpha == 0) Unsupported("an alpha of 0");
  return alpha;
}

void Multiply(Call& call, const Tensor& a, const Tensor& b, float alpha) {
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
                      .alpha = alpha,
                      .a = matrices(a, m, k),
                      .b = matrices(b, k, n),
                      .c = y.data},
                     call.blas(), call.stream()));
  call.args.Return(call.Download(y));
}

void RunMatMul(Call& call) { Multiply(call, call.args[0], call.args[1], 1); }

void RunGemm(Call& call) {
  const cpu::Args& args = call.args;
  const float alpha = AlphaOf(args);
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
                      .alpha = alpha,
                      .beta = addend ? beta : 0,
                      .a = a,
                      .b = b,
                      .c = y.data},
                     call.blas(), call.stream()));
  args.Return(call.Download(y));
}

// An operand of FusedMatMul as it is multiplied. `side` is "A" or "B".
Tensor FusedOperand(const cpu::Args& args, size_t index,
                    const std::string& side) {
  Ints order = cpu::Iota(args[index].rank());
  if (args.Flag("transBatch" + side))
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (args.Flag("trans" + side))
    std::swap(order.rbegin()[0], order.rbegin()[1]);
  return Transposed(args[index], order);
}

void RunFusedMatMul(Call& call) {
  Multiply(call, FusedOperand(call.args, 0, "A"),
           FusedOperand(call.args, 1, "B"), AlphaOf(call.args));
}

void RunConv(Call& call, bool relu) {
  const cpu::Args& args = call.args;
  const Tensor& x = args[0];
  const Tensor& w = args[1];
  const cpu::Window window = cpu::SlidingWindow(args, x, cpu::SpatialDims(w));
  if (window.size() > kConvAxes) Unsupported("rank ", x.rank());
  // The CPU takes no activation but Relu.
  call.Ignore({"kernel_shape", "activation"});
  const int64_t groups = args.Int("group", 1);
  const Result y = call.Make(cpu::DimsOf(window, &cpu::WindowAxis::places,
                                         {x.dims()[0], w.dims()[0]}));
  if (Product(y.dims) == 0) Unsupported("an empty tensor");
  ConvArgs conv{.type = call.type(),
                .relu = relu,
                .batch = x.dims()[0],
                .groups = groups,
                .channels = w.dims()[1],
                .filters = w.dims()[0] / groups,
                .x = call.Upload(x),
                .w = call.Upload(w),
                .bias = call.UploadOptional(2),
                .y = y.data};
  std::ranges::transform(window, conv.axes, [](const cpu::WindowAxis& axis) {
    return ConvAxis{axis.image,  axis.places,   axis.taps,
                    axis.stride, axis.dilation, axis.pad_before};
  });
  conv.workspace = call.Allocate(ConvWorkspaceBytes(conv));
  Call::Check(Conv(conv, call.blas(), call.stream()));
  args.Return(call.Download(y));
}

}  // namespace

OperatorTable ProductOperators() {
  return {
      {Op("Conv"), {With(RunConv, false)}},
      {Op("Gemm"), {RunGemm}},
      {Op("MatMul"), {RunMatMul}},
      {ort::kFusedConv, {With(RunConv, true)}},
      {ort::kFusedMatMul, {RunFusedMatMul}},
  };
}

}  // namespace graphir::cuda
