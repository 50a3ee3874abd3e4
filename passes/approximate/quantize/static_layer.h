// Gives layers int8 weights and an int32 bias, for an input at a fixed scale.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_STATIC_LAYER_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_STATIC_LAYER_H_

#include <memory>
#include <optional>
#include <vector>

#include "passes/approximate/node_model.h"
#include "passes/approximate/quantize/dense_input.h"
#include "passes/approximate/quantize/integer_format.h"

namespace graphir::approximate {

// The scale whose int8 steps span `range`. Refuses one that is not finite.
Quantization Covering(const Range& range);

struct LayerScales {
  Quantization input;
  std::optional<Quantization> result;  // None if that stays in floats.
};

struct StaticLayers {
  std::vector<Writer> writers;  // For each layer.
  double bytes;
};

// If the layers read floats, dense ones may smooth them first, and so take
// another scale for their input. It may refuse.
StaticLayers WriteStaticLayers(
    const LayerGroup& group, std::vector<LayerScales> scales, DenseInput& input,
    Grid grid, bool reads_floats,
    const std::shared_ptr<const IntegerFormat>& format);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_STATIC_LAYER_H_
