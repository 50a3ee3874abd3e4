#include "passes/approximate/quantize/activations.h"

#include <algorithm>
#include <span>

namespace graphir::approximate {
namespace {

constexpr int64_t kMostSamples = 1024;
constexpr int64_t kLeastSpilledNumbers = 1 << 14;

}  // namespace

Activations::Activations(int64_t num_channels, size_t num_runs)
    : ranges_(num_channels),
      squares_(num_channels),
      samples_per_run_(
          std::max<int64_t>(kMostSamples / std::max<size_t>(num_runs, 1), 1)) {}

void Activations::Add(const Tensor& x) {
  const int64_t width = std::ssize(ranges_);
  const Matrix all{x.num_elements() / width, width, FloatsOf(x)};
  const int64_t wanted =
      std::min({all.rows, samples_per_run_, kMostSamples - num_samples_});
  for (int64_t index = 0; index < all.rows; ++index) {
    const std::span<const float> row = all.row(index);
    if (!AreModerate(row)) continue;
    ++num_rows_;
    for (int64_t k = 0; k < width; ++k) {
      ranges_[k].Add(row[k]);
      squares_[k] += static_cast<double>(row[k]) * row[k];
    }
    // That spreads the samples evenly over the rows.
    if (index * wanted % all.rows >= wanted) continue;
    unspilled_.insert(unspilled_.end(), row.begin(), row.end());
    ++num_samples_;
  }
  if (std::ssize(unspilled_) < kLeastSpilledNumbers) return;
  spilled_.push_back(
      Spilled(ElementType::kF32, {std::ssize(unspilled_)}, unspilled_));
  unspilled_ = std::vector<float>();
}

Matrix Activations::ReadSamples() const {
  Matrix samples{num_samples_, std::ssize(ranges_), unspilled_};
  for (const Tensor& piece : spilled_) {
    const std::vector<float> numbers = FloatsOf(piece);
    samples.numbers.insert(samples.numbers.end(), numbers.begin(),
                           numbers.end());
  }
  return samples;
}

}  // namespace graphir::approximate
