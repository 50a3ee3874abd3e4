// Reads a dense layer, whichever operator spells it. See views.h for what a
// view declines.

#ifndef GRAPHIR_OPS_DENSE_VIEW_H_
#define GRAPHIR_OPS_DENSE_VIEW_H_

#include <optional>

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

// `scale * (input x weights) + bias_scale * bias`, over the last axis of
// `input`. The result has the same rows, in the same order, but not always the
// same rank: some layers give a matrix.
struct DenseView {
  Value* input;
  // A matrix: [inputs, outputs], or [outputs, inputs] if `transposed`.
  Value* weights;
  bool transposed = false;
  Value* bias = nullptr;  // Broadcast to the result.
  double scale = 1;
  double bias_scale = 1;
};
// MatMul, Gemm, and their like in other formats.
std::optional<DenseView> ViewDense(const Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_DENSE_VIEW_H_
