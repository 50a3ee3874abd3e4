// One step of a recurrent layer. Each gate is known by the part that it plays
// in the formula, not by where its weights lie.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_CELL_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_CELL_H_

#include <algorithm>
#include <optional>
#include <vector>

#include "lib/pattern/recurrence/affine_form.h"
#include "lib/pattern/recurrence/weights.h"

namespace graphir::recurrence {

struct Cell {
  // For each state, its next value, and the one before. That is null if it is
  // zero, and the weights then lack all that multiplies it.
  Values outputs;
  Values states;
  // Concatenated along their columns, they are the input.
  std::vector<Source> inputs;
  Weights weights;
  // As in AffineForm.
  std::vector<Value*> projections = {};
  // Whether a state is a constant, and a product of it became part of a bias.
  bool is_folded = false;

  // If not, only the next step can tell which layer it is a step of.
  bool has_all_weights() const {
    return std::ranges::count(states, nullptr) == 0 && !is_folded;
  }
};

// The number of samples, if it is static; otherwise unknown.
Dim StaticRows(const Cell& cell);

// Reads the cell whose anchor `node` computes, once for each value that may be
// its hidden state. If it only looks like one, `miss` gets the reason.
std::vector<Cell> ReadCells(const Formula& formula, const Node& node,
                            const IndexScope& scope,
                            std::optional<NearMiss>* miss = nullptr);

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_CELL_H_
