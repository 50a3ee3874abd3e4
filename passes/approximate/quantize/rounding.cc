#include "passes/approximate/quantize/rounding.h"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <tuple>
#include <utility>

namespace graphir::approximate {
namespace {

constexpr int kMostPairSum = 128;
// Without damping, the weights would be fitted to the samples alone. It is a
// share of their mean energy, and grows where they are fewer than the columns.
constexpr double kDamping = 0.5;
// The compensation works on tiles of so many rows and columns of the weights.
constexpr int64_t kTileRows = 512;
constexpr int64_t kTileColumns = 64;

// Integer kernels for 8 bits do without -128.
int LowestStep(const Grid& grid) {
  return grid.bits == 8 ? -127 : -(1 << (grid.bits - 1));
}
int HighestStep(const Grid& grid) { return (1 << (grid.bits - 1)) - 1; }

int NearestStep(float steps, int lowest, int highest) {
  const float clamped = std::clamp(steps, static_cast<float>(lowest),
                                   static_cast<float>(highest));
  return static_cast<int>(clamped + std::copysign(0.5F, clamped));
}

// The least with which all of `block` fits, or its negative.
float FittingScale(std::span<const float> block, const Grid& grid, float sign) {
  Range range;
  for (const float weight : block) range.Add(sign * weight);
  float scale = std::max(range.high / static_cast<float>(HighestStep(grid)),
                         range.low / static_cast<float>(LowestStep(grid)));
  for (size_t k = 1; grid.limits_pairs && k < block.size(); k += 2)
    scale = std::max(scale, std::abs(block[k - 1] + block[k]) / kMostPairSum);
  return sign * scale;
}

// With few steps it pays to clip the largest weights a little.
float BestScale(std::span<const float> block, std::span<const float> energies,
                const Grid& grid) {
  float best = FittingScale(block, grid, 1);
  if (grid.bits == 8 || best == 0) return best;
  const int lowest = LowestStep(grid);
  const int highest = HighestStep(grid);
  const float fitting =
      grid.allows_negative_scales
          ? std::min(best, FittingScale(block, grid, -1),
                     [](float a, float b) { return std::abs(a) < std::abs(b); })
          : best;
  float least_error = std::numeric_limits<float>::infinity();
  for (const float share : {1.0F, 0.95F, 0.9F, 0.85F}) {
    const float scale = share * fitting;
    float error = 0;
    for (size_t k = 0; k < block.size(); ++k) {
      const float off =
          block[k] - scale * static_cast<float>(NearestStep(block[k] / scale,
                                                            lowest, highest));
      error += energies[k] * off * off;
    }
    if (error < least_error)
      std::tie(least_error, best) = std::pair(error, scale);
  }
  return best;
}

std::vector<float> ScalesFor(const Matrix& weights,
                             std::span<const float> energies,
                             const Grid& grid) {
  // For a block of zeros. Its product with an input's scale must not be 0.
  const double tiny = grid.scale_type == ElementType::kF16 ? 0x1p-24 : 0x1p-64;
  const int64_t size = grid.BlockSizeIn(weights.columns);
  std::vector<float> scales;
  for (int64_t n = 0; n < weights.rows; ++n) {
    const double least =
        std::max(tiny, grid.least_scales.empty() ? 0 : grid.least_scales[n]);
    for (int64_t first = 0; first < weights.columns; first += size) {
      const int64_t count = std::min(size, weights.columns - first);
      const double best = BestScale(weights.row(n).subspan(first, count),
                                    energies.subspan(first, count), grid);
      scales.push_back(static_cast<float>(
          RoundTo(grid.scale_type, std::abs(best) < least ? least : best)));
    }
  }
  if (grid.is_per_tensor) std::ranges::fill(scales, std::ranges::max(scales));
  return scales;
}

// Of each column of the samples, with the damping. None if they say nothing.
std::vector<float> EnergiesOf(const Matrix& samples, int64_t columns) {
  std::vector<float> energies(columns);
  double total = 0;
  for (int64_t i = 0; i < samples.rows; ++i) {
    const std::span<const float> row = samples.row(i);
    for (int64_t k = 0; k < columns; ++k) energies[k] += row[k] * row[k];
  }
  for (const float energy : energies) total += energy;
  const auto damping = static_cast<float>(
      kDamping * total /
      static_cast<double>(std::clamp<int64_t>(samples.rows, 1, columns)));
  if (!std::isnormal(damping)) return {};
  for (float& energy : energies) energy += damping;
  return energies;
}

class Rounder {
 public:
  Rounder(const Matrix& weights, const Grid& grid, Rounded& rounded)
      : weights_(weights),
        grid_(grid),
        rounded_(rounded),
        block_size_(grid.BlockSizeIn(weights.columns)) {}

  void RoundToNearest() {
    for (int64_t n = 0; n < weights_.rows; ++n) {
      for (int64_t k = 0; k < weights_.columns; ++k) RoundOne(n, k, 0);
    }
  }

  // The strongest inputs go first, while many weights are left to make up for
  // them.
  void Compensate(const Matrix& samples, const std::vector<float>& energies) {
    Ints order = Iota(weights_.columns);
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64_t k) { return energies[k]; });
    Matrix inputs{weights_.columns, samples.rows,
                  std::vector<float>(samples.numbers.size())};
    for (int64_t i = 0; i < samples.rows; ++i) {
      for (int64_t t = 0; t < inputs.rows; ++t)
        inputs.row(t)[i] = samples.row(i)[order[t]];
    }
    for (int64_t first = 0; first < weights_.rows; first += kTileRows)
      CompensateRows(first, std::min(kTileRows, weights_.rows - first), inputs,
                     order, energies);
  }

 private:
  // Returns what the weight has lost. It moves by one step more at most.
  float RoundOne(int64_t n, int64_t k, float correction) {
    const float weight = weights_.row(n)[k];
    const float scale = rounded_.scales[n * rounded_.blocks + k / block_size_];
    int8_t* steps = &rounded_.steps[n * weights_.columns];
    correction = std::clamp(correction, -std::abs(scale), std::abs(scale));
    int lowest = LowestStep(grid_);
    int highest = HighestStep(grid_);
    // A partner that is not yet rounded is 0, and will give way in its turn.
    if (grid_.limits_pairs && (k ^ 1) < weights_.columns) {
      lowest = std::max(lowest, -kMostPairSum - steps[k ^ 1]);
      highest = std::min(highest, kMostPairSum - steps[k ^ 1]);
    }
    steps[k] = static_cast<int8_t>(
        NearestStep((weight + correction) / scale, lowest, highest));
    return weight - scale * static_cast<float>(steps[k]);
  }

  // `inputs` has a row for each column of the weights, in `order`.
  void CompensateRows(int64_t first, int64_t count, const Matrix& inputs,
                      const Ints& order, const std::vector<float>& energies) {
    const auto m = static_cast<int>(inputs.columns);
    const auto n = static_cast<int>(count);
    // What the outputs lack so far, for each sample.
    std::vector<float> lack(inputs.columns * count);
    std::vector<float> overlaps(kTileColumns * kTileColumns);
    Matrix losses{kTileColumns, count,
                  std::vector<float>(kTileColumns * count)};
    for (int64_t start = 0; start < inputs.rows; start += kTileColumns) {
      const auto b =
          static_cast<int>(std::min(kTileColumns, inputs.rows - start));
      const float* x = inputs.row(start).data();
      float* e = losses.numbers.data();
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, b, b, m, 1, x, m, x,
                  m, 0, overlaps.data(), b);
      // Until its column is rounded, a row of `losses` holds how much of the
      // lack lies along that input.
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, b, n, m, 1, x, m,
                  lack.data(), n, 0, e, n);
      for (int64_t t = 0; t < b; ++t) {
        const std::span<float> loss = losses.row(t);
        const int64_t k = order[start + t];
        cblas_sgemv(CblasRowMajor, CblasTrans, static_cast<int>(t), n, 1, e, n,
                    &overlaps[t * b], 1, 1, loss.data(), 1);
        for (int64_t i = 0; i < count; ++i)
          loss[i] = RoundOne(first + i, k, loss[i] / energies[k]);
      }
      cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, m, n, b, 1, x, m, e,
                  n, 1, lack.data(), n);
    }
  }

  const Matrix& weights_;
  const Grid& grid_;
  Rounded& rounded_;
  const int64_t block_size_;
};

}  // namespace

Rounded Round(const Matrix& weights, const Grid& grid, const Matrix& samples) {
  const std::vector<float> energies = EnergiesOf(samples, weights.columns);
  Rounded rounded{
      .rows = weights.rows,
      .columns = weights.columns,
      .blocks = (weights.columns - 1) / grid.BlockSizeIn(weights.columns) + 1,
      .steps = std::vector<int8_t>(weights.numbers.size()),
      .scales = ScalesFor(
          weights,
          energies.empty() ? std::vector<float>(weights.columns, 1) : energies,
          grid)};
  Rounder rounder(weights, grid, rounded);
  if (energies.empty()) {
    rounder.RoundToNearest();
  } else {
    rounder.Compensate(samples, energies);
  }
  return rounded;
}

}  // namespace graphir::approximate
