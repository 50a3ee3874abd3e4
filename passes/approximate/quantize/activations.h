// What a dense layer's input looked like on the calibration inputs.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_ACTIVATIONS_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_ACTIVATIONS_H_

#include <cstdint>
#include <vector>

#include "passes/approximate/numbers.h"

namespace graphir::approximate {

// It keeps statistics of each channel, and a bounded sample of rows on disk.
class Activations {
 public:
  Activations(int64_t num_channels, size_t num_runs);

  // Ignores rows that are not finite.
  void Add(const Tensor& x);

  bool empty() const { return num_rows_ == 0; }
  const std::vector<Range>& ranges() const { return ranges_; }
  double MeanSquareOf(int64_t channel) const {
    return squares_[channel] / static_cast<double>(num_rows_);
  }
  Matrix ReadSamples() const;

 private:
  std::vector<Range> ranges_;
  std::vector<double> squares_;
  int64_t num_rows_ = 0;
  int64_t samples_per_run_;
  int64_t num_samples_ = 0;
  std::vector<Tensor> spilled_;
  std::vector<float> unspilled_;
};

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_ACTIVATIONS_H_
