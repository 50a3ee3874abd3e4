// One step of a GRU:
//
//   z = sigmoid(Wz x + Rz h + bz)
//   r = sigmoid(Wr x + Rr h + br)
//   n = tanh(Wn x + bn + r * (Rn h + c))  or  tanh(Wn x + bn + Rn (r * h))
//   h' = z * h + (1 - z) * n
//
// Each gate is known by the part that it plays, not by where its weights lie.

#ifndef GRAPHIR_PASSES_FUSE_GRU_CELL_H_
#define GRAPHIR_PASSES_FUSE_GRU_CELL_H_

#include <optional>
#include <vector>

#include "passes/fuse/gru/affine_form.h"
#include "passes/fuse/gru/miss.h"
#include "passes/fuse/gru/weights.h"

namespace graphir::gru {

struct Cell {
  Value* output;
  // Null if it is zero. The weights then lack all that multiplies it.
  Value* state;
  // Concatenated along their columns, they are x.
  std::vector<Source> inputs;
  Weights weights;
  // As in AffineForm.
  std::vector<Value*> projections = {};
  // Whether the state is a constant, and a product of it became part of a bias.
  bool is_folded = false;

  // If not, only the next step can tell which GRU it is a step of.
  bool has_all_weights() const { return state && !is_folded; }
};

// The number of samples, if it is static; otherwise unknown.
Dim StaticRows(const Cell& cell);

// Reads the cell whose candidate `node` computes. Gives nothing if the node is
// not even blended with a gate.
std::optional<OrMiss<Cell>> ReadCell(const Node& node, const IndexScope& scope);

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_CELL_H_
