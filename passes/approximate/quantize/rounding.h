// Rounds weights to integers that have a scale for each block.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_ROUNDING_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_ROUNDING_H_

#include <cstdint>
#include <vector>

#include "graphir/ir/element_type.h"
#include "passes/approximate/numbers.h"

namespace graphir::approximate {

struct Grid {
  int bits = 8;
  // How many neighbours in a row share a scale. With 0 the whole row does.
  int64_t block_size = 0;
  // Then all rows share one. Requires a `block_size` of 0.
  bool is_per_tensor = false;
  ElementType scale_type = ElementType::kF32;
  // With such a scale, the larger side of a block gets the spare step below 0.
  bool allows_negative_scales = false;
  // Without VNNI, ONNX Runtime's x86 kernels add two products of uint8 and int8
  // in 16 bits, and saturate. With this, no two weights that are added so have
  // a sum beyond 128, and every CPU gives the same result.
  bool limits_pairs = false;
  // For each row, if any.
  std::vector<double> least_scales = {};

  int64_t BlockSizeIn(int64_t columns) const {
    return block_size > 0 ? block_size : columns;
  }
};

// A weight stands for its step times the scale of its block.
struct Rounded {
  int64_t rows;
  int64_t columns;
  int64_t blocks;  // In each row.
  std::vector<int8_t> steps;
  std::vector<float> scales;
};

// `samples` are typical rows of what the weights multiply; there may be none.
// With them, each weight's rounding makes up for the errors of those before it,
// as in GPFQ (Lybrand and Saab, 2021). O(weights × samples).
Rounded Round(const Matrix& weights, const Grid& grid,
              const Matrix& samples = {});

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_ROUNDING_H_
