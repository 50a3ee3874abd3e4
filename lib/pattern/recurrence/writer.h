// Writes a fused layer, and the reshapes before and after it.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_WRITER_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graphir/pass/emitter.h"
#include "lib/pattern/recurrence/coverage.h"
#include "lib/pattern/recurrence/rows.h"
#include "lib/pattern/recurrence/weights.h"

namespace graphir::recurrence {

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
  Values states;              // Matrices, or null for zero.
  // The rows of the states, if they are static.
  Dim rows;
  // Whether there may be no step at all.
  bool may_be_empty = false;
  // Whether a last state other than the first is used.
  bool needs_other_states = false;
};

struct FusedLayer {
  // Its tensor is [count, 1, rows, columns], or null if the target gives none.
  Steps states;
  Values last;  // Each [1, rows, columns].
  // Whether a step may have been run after those that count.
  bool is_padded;
  // If set, that was only done if this number of steps is 0.
  std::optional<Size> count;
};

class LayerWriter {
 public:
  // What it is given to read becomes an input of `coverage`.
  LayerWriter(const Formula& formula, Emitter& emit, Coverage& coverage)
      : formula_(formula), emit_(emit), coverage_(coverage) {}

  // All of `sequence` along `axis`. Its steps must be matrices.
  Steps Take(Value* sequence, size_t axis, bool reversed);
  // `count` steps, from position `first` of the tensor on.
  Steps Narrow(Steps steps, int64_t first, int64_t count);
  // Requires matrices of one shape.
  Steps Stack(std::span<Value* const> matrices);

  FusedLayer Write(LayerSpec spec);

  // The state after each step.
  Steps States(const FusedLayer& layer);
  // The state after the last step, or `initial` if there was none.
  Value* LastState(const FusedLayer& layer, size_t state, Value* initial,
                   const Type& type);
  // A negative `index` counts from the end of the tensor.
  Value* StepAt(const Steps& steps, int64_t index, const Type& type);
  // The steps, each of `type`, concatenated or stacked along `axis`.
  Value* Join(Steps steps, const Type& type, int64_t axis, bool is_new_axis,
              bool reversed);

 private:
  Value* Reshape(Value* tensor, std::span<const Dim> from,
                 std::span<const Dim> to);
  Steps AsOneStep(Value* matrix);
  void Orient(Steps& steps, bool reversed);
  void ExpandLike(Steps& steps, const Steps& model);
  void Broadcast(std::vector<Steps*> operands, Dim rows);

  const Formula& formula_;
  Emitter& emit_;
  Coverage& coverage_;
};

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_WRITER_H_
