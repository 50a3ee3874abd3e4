// Checks the kernels that work along rows.

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/cuda/check/checks.h"
#include "kernels/cuda/check/reference.h"

namespace graphir::cuda::check {
namespace {

void CheckNorm(const Case& c, bool centers) {
  const bool biased = (c.offset == 0) == centers;
  const Tensor x = c.Input(HardRows(c.rows));
  const Tensor gamma = c.Input(Random(c.rows.width));
  const Tensor beta = c.Input(Random(biased ? c.rows.width : 0));
  const Tensor y = c.Output(c.rows.size());
  const Tensor means = Tensor::Output(c.device, DataType::kF32, c.rows.count);
  const Tensor factors = Tensor::Output(c.device, DataType::kF32, c.rows.count);
  const NormArgs args{
      .type = c.type,
      .rows = c.rows,
      .epsilon = 1e-3F,
      .x = x.data(),
      .gamma = gamma.data(),
      .beta = biased ? beta.data() : nullptr,
      .y = y.data(),
      .means = static_cast<float*>(means.data()),
      .inverse_deviations = static_cast<float*>(factors.data())};
  OrThrow(centers ? LayerNorm(args, c.stream()) : RmsNorm(args, c.stream()));
  const reference::Normalized expected = reference::Normalize(
      centers, args.epsilon, x.numbers(), gamma.numbers(), beta.numbers());
  y.ExpectNear(expected.y);
  means.ExpectNear(expected.means);
  factors.ExpectNear(expected.inverse_deviations, 0);
}

Memory AllocateOrSkip(const Device& device, size_t bytes) {
  Memory memory;
  const Status status = device.Allocate(bytes, memory);
  if (status.message().ends_with("out of memory")) throw Skipped();
  OrThrow(status);
  return memory;
}

}  // namespace

Numbers HardRows(Rows rows) {
  Numbers x = Random(rows.size());
  if (rows.count < 4) return x;
  const auto row = [&](int64_t from_end) {
    return std::span(x).subspan((rows.count - from_end) * rows.width,
                                rows.width);
  };
  row(1)[rows.width / 2] = NAN;
  std::ranges::fill(row(2), 0.7);
  for (double& number : row(3)) number += 100;
  return x;
}

void CheckLayerNorm(const Case& c) { CheckNorm(c, true); }
void CheckRmsNorm(const Case& c) { CheckNorm(c, false); }

// The two norms take turns to have the optional tensors.
void CheckSkipNorms(const Case& c) {
  for (const bool centers : {true, false}) {
    const bool full = (c.offset == 0) == centers;
    const Tensor x = c.Input(HardRows(c.rows));
    // In float32, adding sixteenths to a row far from zero loses nothing. In 16
    // bits it would.
    const auto sixteenths = [&](int64_t size) {
      Numbers numbers = Random(size, -48, 48);
      for (double& number : numbers) number = std::round(number) / 16;
      return c.Input(numbers);
    };
    const Tensor skip = sixteenths(c.rows.size());
    const Tensor bias = sixteenths(full ? c.rows.width : 0);
    const Tensor gamma = c.Input(Random(c.rows.width, -1, 1));
    const Tensor beta = c.Input(Random(full ? c.rows.width : 0));
    const Tensor y = c.Output(c.rows.size());
    const Tensor sum = c.Output(c.rows.size());
    const NormArgs args{.type = c.type,
                        .rows = c.rows,
                        .epsilon = 1e-3F,
                        .x = x.data(),
                        .gamma = gamma.data(),
                        .beta = full ? beta.data() : nullptr,
                        .y = y.data()};
    const Residual residual{skip.data(), full ? bias.data() : nullptr,
                            full ? sum.data() : nullptr};
    OrThrow(
        (centers ? SkipLayerNorm : SkipRmsNorm)(args, residual, c.stream()));
    Numbers sums = x.numbers();
    for (int64_t i = 0; i < c.rows.size(); ++i)
      sums[i] +=
          skip.numbers()[i] + (full ? bias.numbers()[i % c.rows.width] : 0);
    y.ExpectNear(reference::Normalize(centers, args.epsilon, sums,
                                      gamma.numbers(), beta.numbers())
                     .y);
    if (full) sum.ExpectNear(sums);
  }
}

// The rows are the groups of one image, and their width is a plane's.
void CheckGroupNorm(const Case& c) {
  constexpr int64_t kBatch = 2;
  const auto [groups, plane] = c.rows;
  for (const int64_t group_size : {1, 3}) {
    const int64_t channels = groups * group_size;
    const Rows rows{kBatch * groups, group_size * plane};
    const Tensor x = c.Input(HardRows(rows));
    const Tensor gamma = c.Input(Random(channels));
    const Tensor beta = c.Input(Random(channels));
    const Tensor y = c.Output(rows.size());
    GroupNormArgs args{c.type, kBatch,   channels,     groups,      plane,
                       1e-3F,  x.data(), gamma.data(), beta.data(), y.data()};
    Memory workspace;
    args.workspace = c.Allocate(GroupNormWorkspaceBytes(args), workspace);
    OrThrow(GroupNorm(args, c.stream()));
    Numbers expected = reference::Normalize(true, args.epsilon, x.numbers(),
                                            Numbers(rows.width, 1), {})
                           .y;
    for (int64_t i = 0; i < rows.size(); ++i) {
      const int64_t channel = i / plane % channels;
      expected[i] =
          expected[i] * gamma.numbers()[channel] + beta.numbers()[channel];
    }
    y.ExpectNear(expected);
  }
}

void CheckSoftmax(const Case& c) {
  Numbers logits = HardRows(c.rows);
  logits.front() = -INFINITY;  // A masked position.
  const Tensor x = c.Input(logits);
  const Tensor y = c.Output(c.rows.size());
  OrThrow(Softmax(c.type, c.rows, x.data(), y.data(), c.stream()));
  y.ExpectNear(reference::Softmax(c.rows, x.numbers()), 0);
}

void CheckReduce(const Case& c) {
  const Tensor x = c.Input(HardRows(c.rows));
  for (const auto op : {ReduceOp::kMax, ReduceOp::kMean, ReduceOp::kSum}) {
    const Tensor y = c.Output(c.rows.count);
    OrThrow(Reduce(op, c.type, c.rows, x.data(), y.data(), c.stream()));
    y.ExpectNear(reference::Reduce(op, c.rows, x.numbers()),
                 op == ReduceOp::kSum ? std::sqrt(c.rows.width) : 1);
  }
}

// Only the last row is written and checked. On a GPU it lies past element 2^31.
void CheckFarEnd(const Case& c) {
  const int64_t bytes = c.rows.size() * SizeOf(c.type);
  const int64_t row_bytes = c.rows.width * SizeOf(c.type);
  const Memory x = AllocateOrSkip(c.device, bytes + SizeOf(c.type));
  const Memory y = AllocateOrSkip(c.device, bytes);
  char* input = static_cast<char*>(x.get()) + c.offset * SizeOf(c.type);
  const Tensor row = c.Input(Random(c.rows.width));
  OrThrow(c.device.Copy(input + bytes - row_bytes, row.data(), row_bytes));
  const auto last_row = [&] {
    Tensor result = c.Output(c.rows.width);
    OrThrow(c.device.Copy(result.data(),
                          static_cast<char*>(y.get()) + bytes - row_bytes,
                          row_bytes));
    return result;
  };
  OrThrow(Softmax(c.type, c.rows, input, y.get(), c.stream()));
  last_row().ExpectNear(reference::Softmax({1, c.rows.width}, row.numbers()));
  OrThrow(Cast(c.type, c.type, c.rows.size(), input, y.get(), c.stream()));
  last_row().ExpectEqual(row.numbers());
  OrThrow(Unary({UnaryOp::kNeg}, c.type, c.rows.size(), input, y.get(),
                c.stream()));
  Numbers negated = row.numbers();
  for (double& number : negated) number = -number;
  last_row().ExpectEqual(negated);
}

}  // namespace graphir::cuda::check
