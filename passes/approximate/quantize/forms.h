// The forms of a layer whose input and result stay floats.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_FORMS_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_FORMS_H_

#include <cstdint>

#include "passes/approximate/quantize/dense_input.h"
#include "passes/approximate/quantize/layer.h"
#include "passes/approximate/quantize/rounding.h"
#include "passes/approximate/site.h"

namespace graphir::approximate {

// From here on DequantizeLinear takes a scale for each channel.
inline constexpr int64_t kChannelScalesOpset = 13;

// For a dense layer: its input is rounded to 8 bits in each run, with the scale
// that fits it then.
Form IntegerProducts(const Layer& layer, DenseInput& input);

// For a dense layer: only the weights are integers.
Form BlockWeights(const Layer& layer, DenseInput& input, int bits,
                  int64_t block_size, const Target& target);

// For a convolution: int8 weights with a scale for each channel.
Form ChannelWeights(const Layer& layer);

// For a table: int8 with a scale for each row and each column. Only the rows
// that are looked up become floats.
Form IntegerTable(const Layer& layer);

// The steps as int8, laid out as the layer's own weights are, or as MatMul's.
Tensor StepsLike(const Layer& layer, const Rounded& rounded);
Tensor StepsForMatMul(const Rounded& rounded);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_FORMS_H_
