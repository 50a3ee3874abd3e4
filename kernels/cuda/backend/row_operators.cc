// The operators whose kernels see a tensor as rows.

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/cuda/backend/operators.h"

namespace graphir::cuda {
namespace {

using cpu::Axis;
using cpu::Broadcast;
using cpu::Product;
using cpu::Transposed;
using cpu::Unsupported;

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

void RunSkipNorm(Call& call, bool centers) {
  constexpr size_t kSumOutput = 3;
  const cpu::Args& args = call.args;
  const Ints& dims = args[0].dims();
  const Result y = call.Make(dims);
  const Result sum = call.Make(args.Wants(kSumOutput) ? dims : Ints{0});
  const NormArgs norm{.type = call.type(),
                      .rows = LastAxisOf(args[0]),
                      .epsilon = args.Float("epsilon", 1e-12F),
                      .x = call.Upload(args[0]),
                      .gamma = call.Upload(args[2]),
                      .beta = centers ? call.UploadOptional(3) : nullptr,
                      .y = y.data};
  const Residual residual{.skip = call.Upload(Broadcast(args[1], dims)),
                          .bias = call.UploadOptional(centers ? 4 : 3),
                          .sum = sum.data};
  Call::Check(
      (centers ? SkipLayerNorm : SkipRmsNorm)(norm, residual, call.stream()));
  args.Return(call.Download(y));
  if (sum.data) args.Return(call.Download(sum), kSumOutput);
}

void NormalizeGroups(Call& call, int64_t groups) {
  const cpu::Args& args = call.args;
  const Ints& dims = args[0].dims();
  const int64_t channels = Product(dims, 1, 2);
  // Before opset 21, GroupNormalization has one number for each group.
  const auto per_channel = [&](const Tensor& tensor) {
    const int64_t count = tensor.num_elements();
    return call.Upload(Broadcast(cpu::Reshaped(tensor, {count, 1}),
                                 {count, channels / count}));
  };
  const Result y = call.Make(dims);
  GroupNormArgs norm{.type = call.type(),
                     .batch = dims[0],
                     .channels = channels,
                     .groups = groups,
                     .plane = Product(dims, 2),
                     .epsilon = args.Float("epsilon", 1e-5F),
                     .x = call.Upload(args[0]),
                     .gamma = per_channel(args[1]),
                     .beta = per_channel(args[2]),
                     .y = y.data};
  norm.workspace = call.Allocate(GroupNormWorkspaceBytes(norm));
  Call::Check(GroupNorm(norm, call.stream()));
  args.Return(call.Download(y));
}

void RunGroupNorm(Call& call) {
  // The fusion asks for float64 because runtimes take E[x²] - mean², which
  // cancels. The kernel centres first, and so does as well in float32.
  if (BitWidth(call.args.TypeAttribute("stash_type", ElementType::kF32)) < 32)
    Unsupported("a stash_type of 16 bits");
  NormalizeGroups(call, call.args.Int("num_groups"));
}

void RunInstanceNorm(Call& call) {
  NormalizeGroups(call, Product(call.args[0].dims(), 1, 2));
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

}  // namespace

OperatorTable RowOperators() {
  return {
      {Op("GroupNormalization"), {RunGroupNorm}},
      {Op("InstanceNormalization"), {RunInstanceNorm}},
      {Op("LayerNormalization"), {With(RunNorm, true)}},
      {Op("RMSNormalization"), {With(RunNorm, false)}},
      {ort::kSkipLayerNorm, {With(RunSkipNorm, true)}},
      {ort::kSkipRmsNorm, {With(RunSkipNorm, false)}},
      {Op("Softmax"), {RunSoftmax}},
      {Op("ReduceMax"), {With(RunReduce, ReduceOp::kMax)}},
      {Op("ReduceMean"), {With(RunReduce, ReduceOp::kMean)}},
      {Op("ReduceSum"), {With(RunReduce, ReduceOp::kSum)}},
  };
}

}  // namespace graphir::cuda
