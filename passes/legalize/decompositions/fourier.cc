// DFT and STFT, as products with the transform's matrix. Circle's RFFT2D takes
// only powers of two, and gives complex tensors.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

struct Transform {
  int64_t length;       // Of a period.
  int64_t num_samples;  // Those past `length` are dropped.
  int64_t parts;        // Of a sample: 1 if real, 2 if complex.
  int64_t num_bins;
  bool is_inverse = false;
};

// With a row for each part of each bin, and a column for each part of each
// sample.
Value* MatrixOf(Decomposer& s, const Transform& transform) {
  constexpr int64_t kMostLength = 4096;
  const auto& [length, num_samples, parts, num_bins, is_inverse] = transform;
  RequireWellFormed(length > 0 && (parts == 1 || parts == 2));
  Require(std::max({length, num_samples, num_bins}) <= kMostLength,
          "needs a length of at most 4096");
  const int64_t width = num_samples * parts;
  const auto period = static_cast<double>(length);
  const double scale = is_inverse ? 1 / period : 1;
  s.RequireRoom(2 * num_bins * width);
  std::vector<double> entries(2 * num_bins * width);
  for (int64_t bin = 0; bin < num_bins; ++bin) {
    for (int64_t i = 0; i < std::min(num_samples, length); ++i) {
      const double angle = (is_inverse ? 2 : -2) * std::numbers::pi *
                           static_cast<double>(bin * i % length) / period;
      double* real = &entries[2 * bin * width + i * parts];
      double* imaginary = real + width;
      real[0] = scale * std::cos(angle);
      imaginary[0] = scale * std::sin(angle);
      if (parts == 1) continue;
      real[1] = -imaginary[0];
      imaginary[1] = real[0];
    }
  }
  return s.Constant(
      Tensor::FromDoubles(ElementOf(s[0]), {2 * num_bins, width}, entries));
}

Values Dft(Decomposer& s) {
  const bool is_inverse = s.Flag("inverse");
  Require(!is_inverse || !s.Flag("onesided"),
          "needs an inverse that is two-sided");
  const int64_t rank = RankOf(s[0]);
  const int64_t axis = s.Axis(s.node().input(2) ? At(s.KnownInts(2), 0) : -2);
  RequireWellFormed(axis + 1 < rank);
  Ints order = Iota(rank);
  std::swap(order[axis], order[rank - 2]);
  Value* x = s.Transpose(s[0], order);
  const Ints from = SizesFrom(x, rank - 2);
  const int64_t count = from[rank - 2];
  const int64_t length = s.node().input(1) ? At(s.KnownInts(1), 0) : count;
  const int64_t num_bins = s.Flag("onesided") ? length / 2 + 1 : length;
  Value* matrix =
      MatrixOf(s, {length, count, from.back(), num_bins, is_inverse});
  Value* rows = s.Reshape(x, {-1, count * from.back()});
  Value* bins = s.Call("Gemm", {rows, matrix}, {{"transB", 1}});
  Sizes sizes = s.ShapeOf(x);
  sizes[rank - 2] = num_bins;
  sizes[rank - 1] = 2;
  return {s.Transpose(Reshaped(s, bins, sizes), order)};
}

// A strided convolution cuts the signal into frames and transforms each.
Values Stft(Decomposer& s) {
  Value* window = s.node().input(2);
  const int64_t length =
      window ? At(SizesOf(window), 0) : At(s.KnownInts(3), 0);
  const int64_t num_bins = s.Int("onesided", 1) != 0 ? length / 2 + 1 : length;
  Value* signal = RankOf(s[0]) == 2 ? s.Unsqueeze(s[0], {2}) : s[0];
  const int64_t parts = At(SizesFrom(signal, 2), 2);
  Value* filter = s.Reshape(MatrixOf(s, {length, length, parts, num_bins}),
                            {2 * num_bins, length, parts});
  filter = s.Transpose(filter, {0, 2, 1});
  if (window) filter = s.Call("Mul", {filter, window});
  Value* bins = s.Call("Conv", {s.Transpose(signal, {0, 2, 1}), filter},
                       {{"strides", s.KnownInts(1)}});
  return {ReshapedFrom(s, s.Transpose(bins, {0, 2, 1}), 2, {num_bins, 2})};
}

}  // namespace

Table FourierRows() { return {{Op("DFT"), Dft}, {Op("STFT"), Stft}}; }

}  // namespace graphir::legalize
