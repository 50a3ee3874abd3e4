// Writes ONNX's GRU with layout 0, and the reshapes before and after it.

#ifndef GRAPHIR_PASSES_FUSE_GRU_EMITTER_H_
#define GRAPHIR_PASSES_FUSE_GRU_EMITTER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graphir/pass/emitter.h"
#include "passes/fuse/gru/rows.h"
#include "passes/fuse/gru/weights.h"

namespace graphir::gru {

// A matrix for each step, as one tensor: [count, rows, columns].
struct Steps {
  Value* tensor;
  Dim count;
  MatrixShape shape;
  // Whether the first step lies last.
  bool reversed = false;
};

struct LayerSpec {
  const Weights& weights;
  std::vector<Steps> inputs;  // Side by side.
  Value* state;               // A matrix, or null for zero.
  // The rows of the states, if they are static.
  Dim rows;
  // Whether there may be no step at all.
  bool may_be_empty = false;
};

struct Layer {
  // Its tensor is [count, 1, rows, columns], or null if the target gives none.
  Steps states;
  Value* last;  // [1, rows, columns]
  // Whether one more step was run, after those that count.
  bool is_padded;
};

class GruWriter {
 public:
  explicit GruWriter(Emitter& emit) : emit_(emit) {}

  // All of `sequence` along `axis`. Requires a StepShape.
  Steps Take(Value* sequence, size_t axis, bool reversed);
  // `count` steps, from position `first` of the tensor on.
  Steps Narrow(Steps steps, int64_t first, int64_t count);
  // Requires matrices of one shape.
  Steps Stack(std::span<Value* const> matrices);

  Layer Gru(LayerSpec spec);

  // The state after each step.
  Steps States(const Layer& layer);
  // The state after the last step, or `initial` if there was none.
  Value* LastState(const Layer& layer, Value* initial, const Type& type);
  Value* StepAt(const Steps& steps, int64_t step, const Type& type);
  // The steps, each shaped as `item`, concatenated along `axis`.
  Value* Join(Steps steps, std::vector<Dim> item, size_t axis, bool reversed);

 private:
  Value* Pick(Value* tensor, int64_t index);
  Value* Reshape(Value* tensor, std::span<const Dim> from,
                 std::span<const Dim> to);
  Steps AsOneStep(Value* matrix);
  void Orient(Steps& steps, bool reversed);
  void ExpandLike(Steps& steps, const Steps& model);
  void Broadcast(std::vector<Steps*> operands, Dim rows);

  Emitter& emit_;
};

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_EMITTER_H_
