// Checks the kernels that are little more than a product.

#include <cmath>

#include "kernels/cuda/check/checks.h"
#include "kernels/cuda/check/reference.h"

namespace graphir::cuda::check {

// The rows are those of a.
void CheckMatMul(const Case& c) {
  constexpr int64_t kBatch = 2;
  const auto [m, k] = c.rows;
  const int64_t n = m + 8;
  const Tensor a = c.Input(Random(kBatch * m * k, -1, 1));
  const Tensor b = c.Input(Random(kBatch * k * n, -1, 1));
  for (int variant = 0; variant < 5; ++variant) {
    const bool adds = variant == 1;
    const DataType result = variant == 2 ? DataType::kF32 : c.type;
    const Tensor y =
        adds ? c.Input(Random(kBatch * m * n))
             : Tensor::Output(c.device, result, kBatch * m * n, c.offset);
    const MatMulArgs args{
        .type = c.type,
        .result_type = result,
        .batch = kBatch,
        .m = m,
        .n = n,
        .k = k,
        .alpha = adds ? 0.5F : 1,
        .beta = adds ? -2.0F : 0,
        .a = {a.data(), variant / 2 == 1, m * k},
        .b = {b.data(), variant % 2 == 1, variant >= 3 ? 0 : k * n},
        .c = y.data()};
    OrThrow(MatMul(args, c.device.blas(), c.stream()));
    // Tensor cores truncate as they add, so their errors do not cancel.
    y.ExpectNear(reference::MatMul(args, a.numbers(), b.numbers(), y.numbers()),
                 std::sqrt(k) + k / 16.0);
  }
}

// The rows are those of the image.
void CheckConv(const Case& c) {
  const auto [height, width] = c.rows;
  // It has one axis and nothing optional, or three and everything.
  for (const bool full : {false, true}) {
    const int64_t groups = full ? 2 : 1;
    ConvArgs args{
        .type = c.type,
        .relu = full,
        .batch = 2,
        .groups = groups,
        .channels = 2,
        .filters = 3,
        .axes = {{.image = width, .places = width, .taps = 3, .pad_before = 1}},
        .x = nullptr,
        .w = nullptr,
        .y = nullptr};
    if (full) {
      args.axes[1] = {.image = height,
                      .places = height / 2 + 1,
                      .taps = 2,
                      .stride = 2,
                      .dilation = 2,
                      .pad_before = 2};
      args.axes[2] = {.image = 3, .places = 2, .taps = 2};
    }
    const auto volume = [&](int64_t ConvAxis::* size) {
      return args.axes[0].*size * args.axes[1].*size * args.axes[2].*size;
    };
    const Tensor x = c.Input(Random(
        args.batch * groups * args.channels * volume(&ConvAxis::image), -1, 1));
    const Tensor w = c.Input(
        Random(groups * args.filters * args.channels * volume(&ConvAxis::taps),
               -1, 1));
    const Tensor bias = c.Input(Random(full ? groups * args.filters : 0));
    const Tensor y = c.Output(args.batch * groups * args.filters *
                              volume(&ConvAxis::places));
    args.x = x.data();
    args.w = w.data();
    args.bias = full ? bias.data() : nullptr;
    args.y = y.data();
    Memory workspace;
    args.workspace = c.Allocate(ConvWorkspaceBytes(args), workspace);
    OrThrow(Conv(args, c.device.blas(), c.stream()));
    y.ExpectNear(
        reference::Conv(args, x.numbers(), w.numbers(), bias.numbers()));
  }
}

}  // namespace graphir::cuda::check
