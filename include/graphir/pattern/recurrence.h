// A recurrent cell as its formula, found in a loop or in unrolled steps.
//
//   const Pattern x = Input("x"), h = Input("h");
//   const Pattern f = Sigmoid(Affine("f", {x, h}));
//   const Pattern n = Tanh(Affine("n", {x, f * h}));
//   pipeline.Add(ApplyRecurrence(Recurrence("mgu", x)
//       .State(h, (1 - f) * h + f * n).ReplaceWith(EmitMgu)));
//
// A cell is recognised by its algebra:
// - Dense layers are Gemm, MatMul, FULLY_CONNECTED or BATCH_MATMUL, with or
//   without biases, and maybe scaled or negated.
// - Weights are separate, packed in any gate order, or over Concat(x, h). They
//   may be sliced or transposed from a constant.
// - Gates are separated by Split, Slice, SplitToSequence, or a reshape and an
//   index, before or after their activation.
// - The next state is any equal polynomial in at most four activations, which
//   have no attributes. PyTorch's `lerp` counts too.
// - There may be several inputs, and their products may be computed for the
//   whole sequence beforehand.
//
// Its steps take one of these forms:
// - A Loop or WHILE whose trip count is a positive constant or a tensor's size,
//   and whose trips read the slices of the sequence forwards or backwards. It
//   may return the last state, all states, unchanged values and its counters. A
//   cap of 2^31 - 1 trips or more counts as none, as ONNX Runtime's GRU takes
//   no longer sequence. tf2onnx's float32 counter rounds past 2^24 steps, where
//   the fused layer counts exactly.
// - A Scan, from opset 9.
// - Unrolled steps with equal weights. A converter may have folded a constant
//   first state into the biases.
// - One streaming step, with weights that no other step shares.
//
// Besides the cases in docs/fusions.md, a layer stays if:
// - its loop may make no trip, and would then return a first state of unknown
//   batch size;
// - a dynamic trip count is not the length of the very sequence that is read,
//   such as T - 1, Min(T, k), or another input's length with the same symbol;
// - it has over 65,536 units, or weights that are an Expand of fewer numbers.
//
// The numeric check runs the whole loop or chain, with the model's weights.

#ifndef GRAPHIR_PATTERN_RECURRENCE_H_
#define GRAPHIR_PATTERN_RECURRENCE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "graphir/pass/emitter.h"
#include "graphir/pattern/pattern.h"

#pragma GCC visibility push(default)
namespace graphir {

namespace pattern {
// Any sum of dense layers of `operands`, and a bias, however the weights are
// packed. An operand is the input, a state, or a Sigmoid gate times a state.
Pattern Affine(std::string name, const std::vector<Pattern>& operands);
}  // namespace pattern

struct AffineWeights {
  // One for each operand: row-major, with a row for each unit. None for an
  // Affine of an alternative that was not taken.
  std::vector<std::vector<double>> matrices;
  std::vector<double> bias;
};

// One layer. It is lent for the call.
struct RecurrenceMatch {
  // [steps, batch, features], with at least one step.
  Value* sequence;
  // Whether the first step lies last.
  bool reversed;
  // Before the first step: [1, batch, units], or null for zeros.
  Values states;
  int64_t units;
  std::map<std::string, AffineWeights> weights;  // By the Affine's name.
};

// A copyable value: each method returns a new one.
struct [[nodiscard]] Recurrence {
  // Returns the first state after each step, as [steps, 1, batch, units] or
  // null if the target gives none, and then each state after the last step.
  // These are the results of ONNX's recurrent operators. It may call Refuse.
  using Write = std::function<Values(const RecurrenceMatch&, Emitter&)>;

  // Rewrites are counted as the name and ".loop", ".unrolled" or ".step".
  Recurrence(std::string cell_name, pattern::Pattern cell_input)
      : name(std::move(cell_name)), input(std::move(cell_input)) {}

  // `next` is a polynomial in activations and one state, and matches any equal
  // one. An activation is Sigmoid, Tanh or the like, of another state's `next`
  // or of `Affine` or `Affine + gate * Affine`, or of a OneOf of the two. The
  // first state is the layer's output, and its `next` must contain the others.
  Recurrence State(const pattern::Pattern& state,
                   const pattern::Pattern& next) const;
  Recurrence ReplaceWith(Write replacement) const;

  std::string name;
  pattern::Pattern input;
  std::vector<std::pair<pattern::Pattern, pattern::Pattern>> states;
  Write write;
};

// It fails if the formula is not of that kind. Linear in the module.
Pass ApplyRecurrence(const Recurrence& recurrence,
                     std::string name = "apply-recurrence");

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PATTERN_RECURRENCE_H_
