// The last line of a GRU's step: h' = z * h + (1 - z) * n.
//
// The arithmetic that follows the candidate n is multiplied out and compared
// with that polynomial, so no way of writing it needs a case of its own.

#ifndef GRAPHIR_PASSES_FUSE_GRU_BLEND_H_
#define GRAPHIR_PASSES_FUSE_GRU_BLEND_H_

#include <optional>

#include "passes/fuse/gru/rows.h"

namespace graphir::gru {

struct Blend {
  Value* output;
  // Null if it is zero, whether or not the exporter folded it away.
  Value* state;
  Columns gate;
  // Whether the gate weighs the candidate, and so is 1 - z.
  bool is_gate_flipped;
};

// Looks at a bounded number of nodes. `candidate` must be a matrix.
std::optional<Blend> FindBlend(Value& candidate, const IndexScope& scope);

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_BLEND_H_
