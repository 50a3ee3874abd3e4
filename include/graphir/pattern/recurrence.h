// A recurrent cell as its formula, found in a loop or in unrolled steps.
//
//   const Pattern x = Input("x"), h = Input("h");
//   const Pattern f = Sigmoid(Affine("f", {x, h}));
//   const Pattern n = Tanh(Affine("n", {x, f * h}));
//   pipeline.Add(ApplyRecurrence(Recurrence("mgu", x)
//       .State(h, (1 - f) * h + f * n).ReplaceWith(EmitMgu)));
//
// docs/recurrent.md says what is recognised.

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
