// Moves outliers from a dense layer's input into its weights.
//
// A few channels of a transformer's activations are far larger than the others,
// and would take all the steps of a shared scale. Dividing each channel by a
// factor, and multiplying its weights by the same, changes no product. See
// SmoothQuant (Xiao et al., 2023), and AWQ (Lin et al., 2024) for float inputs.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_SMOOTHING_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_SMOOTHING_H_

#include <cstdint>
#include <vector>

#include "graphir/pass/emitter.h"
#include "passes/approximate/quantize/activations.h"
#include "passes/approximate/quantize/rounding.h"

namespace graphir::approximate {

// How the kernel rounds its input to 8 bits. ONNX Runtime does so by block
// wherever only the weights are integers.
enum class InputRounding : uint8_t { kByBlock, kWhole };

class Smoothing {
 public:
  // It changes nothing.
  Smoothing() = default;
  // Takes the factors for which it expects the least error, or none if they
  // would not be worth their Mul. Some typical rows of the weights will do.
  Smoothing(const Matrix& weights, const Activations& seen, const Grid& grid,
            InputRounding rounding);

  // Rounds the weights for the smoothed input.
  Rounded Round(Matrix weights, const Activations& seen,
                const Grid& grid) const;
  Range RangeOf(const Activations& seen) const;
  Value* Apply(Emitter& emit, Value* x) const;

 private:
  // For each channel of the input, at most 1.
  std::vector<float> multipliers_;
};

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_SMOOTHING_H_
