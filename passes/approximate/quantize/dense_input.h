// An input that dense layers share, as the projections of attention do. They
// smooth it alike, so that it is smoothed and rounded once.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_DENSE_INPUT_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_DENSE_INPUT_H_

#include <map>
#include <tuple>
#include <vector>

#include "passes/approximate/quantize/activations.h"
#include "passes/approximate/quantize/layer.h"
#include "passes/approximate/quantize/smoothing.h"

namespace graphir::approximate {

class DenseInput {
 public:
  DenseInput(int64_t num_channels, size_t num_runs)
      : seen_(num_channels, num_runs) {}

  // It borrows the layer.
  void AddReader(const Layer& layer) { readers_.push_back(&layer); }
  Activations& seen() { return seen_; }

  // Requires that calibration is over.
  const Smoothing& SmoothingFor(const Grid& grid, InputRounding rounding);

 private:
  Matrix SomeWeights() const;

  Activations seen_;
  std::vector<const Layer*> readers_;
  std::map<std::tuple<int, int64_t, InputRounding>, Smoothing> smoothings_;
};

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_DENSE_INPUT_H_
