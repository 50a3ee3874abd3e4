// The parameters of a GRU, by role.

#ifndef GRAPHIR_PASSES_FUSE_GRU_WEIGHTS_H_
#define GRAPHIR_PASSES_FUSE_GRU_WEIGHTS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "passes/fuse/gru/constant_matrix.h"

namespace graphir::gru {

// In the order of ONNX and Circle.
enum Gate : uint8_t { kUpdate, kReset, kCandidate };

// A part of a gate's matrix, from `first_column` on. Overlapping parts add up.
struct Block {
  ConstantMatrix matrix;
  double scale;
  int64_t first_column;
};

struct GateWeights {
  std::vector<Block> input;
  std::vector<Block> state;
  std::vector<double> bias;  // Empty for a gate that was folded away.
};

struct Weights {
  ElementType element;
  int64_t hidden_size;
  int64_t input_size = 0;
  std::array<GateWeights, 3> gates = {};
  // Whether the reset gate scales the state's product, and not the state.
  bool reset_after = false;
  // The candidate's bias that the reset gate scales.
  std::vector<double> gated_bias = {};

  // The operands W, R and B of ONNX's GRU. B is absent if it is zero.
  Tensor InputMatrix() const;
  Tensor StateMatrix() const;
  std::optional<Tensor> Biases() const;
};

// Reads the matrices only if they do not share their storage.
bool AreSame(const Weights& a, const Weights& b);
// Whether `first`, which has no state, is what `rest` does to a state of zero.
bool AgreeAtZeroState(const Weights& first, const Weights& rest);
// Whether `first` is `rest`, with products of `state` folded into its biases.
bool AgreeAtState(Weights first, const Weights& rest,
                  const ConstantMatrix& state);

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_WEIGHTS_H_
