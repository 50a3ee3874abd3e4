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
      Tensor::FromDoubles(ElementType::kF32, {2 * num_bins, width}, entries));
}

Values Dft(Decomposer& s) {
  const bool is_inverse = s.Flag("inverse");
  Require(!is_inverse || !s.Flag("onesided"),
          "needs an inverse that is two-sided");
  const Ints from = SizesOf(s.input(0));
  Ints to = SizesOf(s.node().output(0));
  const int64_t axis = s.Axis(s.node().input(2) ? At(s.KnownInts(2), 0) : -2);
  RequireWellFormed(to.size() == from.size() && axis + 1 < std::ssize(from));
  Value* matrix =
      MatrixOf(s, {s.node().input(1) ? At(s.KnownInts(1), 0) : from[axis],
                   from[axis], from.back(), to[axis], is_inverse});
  Ints order = Iota(std::ssize(from));
  std::swap(order[axis], order.end()[-2]);
  std::swap(to[axis], to.end()[-2]);
  Value* rows =
      s.Reshape(s.Transpose(s.input(0), order), {-1, from[axis] * from.back()});
  Value* bins = s.Call("Gemm", {rows, matrix}, {{"transB", 1}});
  return {s.Transpose(s.Reshape(bins, to), order)};
}

// A strided convolution cuts the signal into frames and transforms each.
Values Stft(Decomposer& s) {
  const Ints from = SizesOf(s.input(0));
  const Ints to = SizesOf(s.node().output(0));
  Value* window = s.node().input(2);
  const int64_t length =
      window ? At(SizesOf(window), 0) : At(s.KnownInts(3), 0);
  const int64_t parts = from.size() > 2 ? from[2] : 1;
  Value* filter = s.Reshape(MatrixOf(s, {length, length, parts, At(to, 2)}),
                            {2 * to[2], length, parts});
  filter = s.Transpose(filter, {0, 2, 1});
  if (window) filter = s.Call("Mul", {filter, window});
  Value* signal = s.Transpose(
      s.Reshape(s.input(0), {At(from, 0), At(from, 1), parts}), {0, 2, 1});
  Value* bins = s.Call("Conv", {signal, filter}, {{"strides", s.KnownInts(1)}});
  return {s.Reshape(s.Transpose(bins, {0, 2, 1}), to)};
}

}  // namespace

Table FourierRows() { return {{Op("DFT"), Dft}, {Op("STFT"), Stft}}; }

}  // namespace graphir::legalize
