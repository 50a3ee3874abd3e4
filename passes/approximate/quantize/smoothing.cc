#include "passes/approximate/quantize/smoothing.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "graphir/ops/standard.h"

namespace graphir::approximate {
namespace {

// Of the squared error without smoothing.
constexpr double kWorthwhileShare = 0.75;
// Beside an int8 product, the Mul is a larger share of the time.
constexpr double kWorthwhileShareForWhole = 0.35;
// Keeps the multipliers normal numbers in float16 too.
constexpr double kMostFactor = 4096;

// Rounding to steps of d adds noise of variance d² / 12. This sums it, up to
// that constant, over the outputs.
class NoiseModel {
 public:
  NoiseModel(const Matrix& weights, const Activations& seen, const Grid& grid,
             InputRounding rounding)
      : weights_(weights),
        seen_(seen),
        rounding_(rounding),
        block_size_(grid.BlockSizeIn(weights.columns)),
        weight_steps_(1 << (grid.bits - 1)),
        gains_(weights.columns) {
    for (int64_t n = 0; n < weights.rows; ++n) {
      for (int64_t k = 0; k < weights.columns; ++k)
        gains_[k] += std::pow(weights.row(n)[k], 2);
    }
  }

  // How much of each input channel's noise reaches the outputs.
  const std::vector<double>& gains() const { return gains_; }

  double With(const std::vector<float>& factors) const {
    double noise = 0;
    for (int64_t first = 0; first < weights_.columns; first += block_size_)
      noise += OfBlock(factors, first,
                       std::min(first + block_size_, weights_.columns));
    return noise;
  }

 private:
  double OfBlock(const std::vector<float>& factors, int64_t first,
                 int64_t end) const {
    Range input;
    double energy = 0;
    double gain = 0;
    for (int64_t k = first; k < end; ++k) {
      input.Add({seen_.ranges()[k].low / factors[k],
                 seen_.ranges()[k].high / factors[k]});
      energy += seen_.MeanSquareOf(k) / (factors[k] * factors[k]);
      gain += gains_[k] * factors[k] * factors[k];
    }
    // A row's own block seldom reaches as far as that of any row did.
    const double input_step = rounding_ == InputRounding::kWhole
                                  ? (input.high - input.low) / 255
                                  : input.reach() / 127 / 2;
    double noise = input_step * input_step * gain;
    for (int64_t n = 0; n < weights_.rows; ++n) {
      const std::span<const float> row = weights_.row(n);
      float reach = 0;
      for (int64_t k = first; k < end; ++k)
        reach = std::max(reach, std::abs(row[k]) * factors[k]);
      noise += std::pow(reach / weight_steps_, 2) * energy;
    }
    return noise;
  }

  const Matrix& weights_;
  const Activations& seen_;
  InputRounding rounding_;
  int64_t block_size_;
  double weight_steps_;
  std::vector<double> gains_;
};

// A channel that stayed small on the calibration inputs may not on others, so
// all below this quantile are taken to be as large as it.
std::vector<double> Floored(std::vector<double> sizes, double quantile) {
  std::vector<double> sorted = sizes;
  std::ranges::sort(sorted);
  const double floor =
      std::max(sorted[static_cast<size_t>(
                   quantile * static_cast<double>(sorted.size() - 1))],
               sorted.back() / kMostFactor);
  for (double& size : sizes) size = floor > 0 ? std::max(size / floor, 1.0) : 1;
  return sizes;
}

// The least is 1, so that no input grows.
std::vector<float> Factors(const std::vector<double>& reaches, double strength,
                           const std::vector<double>& gains, double heed) {
  std::vector<double> raw(reaches.size());
  for (size_t k = 0; k < raw.size(); ++k)
    raw[k] = std::pow(reaches[k], strength) / std::pow(gains[k], heed);
  const double least = std::ranges::min(raw);
  std::vector<float> factors(raw.size());
  for (size_t k = 0; k < raw.size(); ++k)
    factors[k] = static_cast<float>(std::min(raw[k] / least, kMostFactor));
  return factors;
}

}  // namespace

Smoothing::Smoothing(const Matrix& weights, const Activations& seen,
                     const Grid& grid, InputRounding rounding) {
  const NoiseModel noise(weights, seen, grid, rounding);
  std::vector<double> reaches;
  for (const Range& range : seen.ranges()) reaches.push_back(range.reach());
  const std::vector<double> gains = Floored(noise.gains(), 0);
  double least = (rounding == InputRounding::kWhole ? kWorthwhileShareForWhole
                                                    : kWorthwhileShare) *
                 noise.With(std::vector<float>(weights.columns, 1));
  for (const double quantile : {0.5, 0.9, 0.99}) {
    const std::vector<double> floored = Floored(reaches, quantile);
    for (const double strength : {0.25, 0.5, 0.75, 1.0}) {
      for (const double heed : {0.0, 0.125, 0.25}) {
        std::vector<float> factors = Factors(floored, strength, gains, heed);
        const double expected = noise.With(factors);
        if (!(expected < least)) continue;
        least = expected;
        multipliers_ = std::move(factors);
      }
    }
  }
  for (float& each : multipliers_)
    each = static_cast<float>(RoundTo(grid.scale_type, 1 / each));
}

Rounded Smoothing::Round(Matrix weights, const Activations& seen,
                         const Grid& grid) const {
  Matrix samples = seen.ReadSamples();
  for (int64_t n = 0; n < weights.rows; ++n)
    std::ranges::transform(weights.row(n), multipliers_, weights.row(n).begin(),
                           std::divides());
  for (int64_t i = 0; i < samples.rows; ++i)
    std::ranges::transform(samples.row(i), multipliers_, samples.row(i).begin(),
                           std::multiplies());
  return approximate::Round(weights, grid, samples);
}

// Smoothing brings many channels to the ends of the range, and on other inputs
// some would pass them.
Range Smoothing::RangeOf(const Activations& seen) const {
  constexpr float kRoomToSpare = 1.5F;
  Range all;
  for (size_t k = 0; k < seen.ranges().size(); ++k) {
    const float multiplier =
        multipliers_.empty() ? 1 : multipliers_[k] * kRoomToSpare;
    all.Add({seen.ranges()[k].low * multiplier,
             seen.ranges()[k].high * multiplier});
  }
  return all;
}

Value* Smoothing::Apply(Emitter& emit, Value* x) const {
  if (multipliers_.empty()) return x;
  return emit.Call(
      ops::kMul,
      {x, emit.Constant(SpilledAs(ElementOf(x), {std::ssize(multipliers_)},
                                  multipliers_))});
}

}  // namespace graphir::approximate
