// The parameters of a cell, by the names of its Affines.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_WEIGHTS_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "lib/pattern/recurrence/constant_matrix.h"
#include "lib/pattern/recurrence/formula.h"

namespace graphir::recurrence {

// A part of a matrix, from `first_column` on. Overlapping parts add up.
struct Block {
  ConstantMatrix matrix;
  double scale;
  int64_t first_column;
};

struct LayerWeights {
  // Null for an Affine of an alternative that was not taken.
  const Layer* layer;
  std::vector<std::vector<Block>> blocks;  // For each operand.
  std::vector<double> bias;
};

struct Weights {
  ElementType element;
  int64_t units;
  int64_t input_size = 0;
  // It lacks those of the activations that a zero state has made vanish.
  std::map<std::string, LayerWeights> layers = {};

  std::map<std::string, AffineWeights> Assemble() const;
};

// Whether `first` is what `rest` does to `states`. Where one of those is null
// it is zero, and products of a constant one may be folded into the biases. It
// reads the matrices only if they do not share their storage.
bool AgreeAt(std::span<Value* const> states, const Weights& first,
             const Weights& rest);

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_WEIGHTS_H_
