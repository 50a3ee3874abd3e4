// A Recurrence, taken apart into what the search needs.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_FORMULA_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_FORMULA_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graphir/pattern/recurrence.h"

namespace graphir::recurrence {

// Coefficients by the powers of the variables, a byte for each. None is zero.
using Polynomial = std::map<uint64_t, double>;
inline constexpr size_t kStateVariable = 7;  // Activations have those before.
inline uint64_t Variable(size_t index) { return uint64_t{1} << (8 * index); }
// `op` is Add, Sub or Mul.
Polynomial Combine(Op op, Polynomial a, const Polynomial& b);

struct LayerOperand {
  std::optional<size_t> state;  // Without one, it is the input.
  std::optional<size_t> gate;   // The activation that scales it.

  friend bool operator==(const LayerOperand&, const LayerOperand&) = default;
};

struct Layer {
  std::string name;
  std::vector<LayerOperand> operands;
};

// plain + gate * gated
struct Argument {
  std::string text;
  Layer plain;
  std::optional<size_t> gate = {};
  Layer gated = {};
};

struct Activation {
  Op op;
  std::string text;
  // It has alternative arguments, or else is of this state's next value.
  std::vector<Argument> arguments = {};
  size_t of_state = 0;
};

// The polynomial that gives a state's next value.
struct Blend {
  // A way in which a graph may differ. 1 - sigmoid(a) is sigmoid(-a), so any
  // gate may be flipped.
  struct Variant {
    Polynomial polynomial;
    uint32_t flipped;  // A bit for each variable.
    bool has_state;    // If not, it is zero.
  };

  std::string text;
  std::vector<size_t> activations;  // By variable.
  std::optional<size_t> state;
  std::vector<Variant> variants;
};

struct Formula {
  static Formula From(const Recurrence& recurrence);  // It may refuse.

  std::string name = {};
  std::string subject = {};
  Recurrence::Write write = {};
  std::vector<std::string> states = {};
  std::vector<Blend> blends = {};  // One for each state.
  std::vector<Activation> activations = {};
  // The variable of the first blend at whose node the search starts.
  size_t anchor = 0;
  // The state that no blend has, so that only its weights tell it from an
  // input.
  std::optional<size_t> hidden_state = {};

  const Activation& anchor_activation() const {
    return activations[blends[0].activations[anchor]];
  }
};

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_FORMULA_H_
