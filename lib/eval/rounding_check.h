// Judges a result that a device computed in the model's own types.
//
// How far rounding takes a result from its float64 value depends on the whole
// computation, so no multiple of epsilon suits every model. The original, run
// on the same device, is the measure: its replacement may be only so much
// worse.

#ifndef GRAPHIR_LIB_EVAL_ROUNDING_CHECK_H_
#define GRAPHIR_LIB_EVAL_ROUNDING_CHECK_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ir/module.h"
#include "lib/eval/difference.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// For one output, over all trials. `exact` is the float64 result.
class RoundingCheck {
 public:
  enum Side : uint8_t { kOriginal, kReplacement };

  // What the coarsest float of the module allows, as Differ's tolerance.
  static double ToleranceOf(const Module& module);

  // Each side adds its trials in the same order.
  void Add(Side side, const Datum& exact, const Datum& computed);

  // It passes over the elements where the original overflows or gets an integer
  // wrong, and the trials where it gets a shape wrong.
  Difference Judge(double tolerance) const;

 private:
  // For each tensor of a result, the elements that the original got wrong.
  using Lost = std::vector<std::vector<bool>>;

  void AddOriginal(const Datum& exact, const Datum& computed);

  double original_error_ = 0;  // The worst of the elements that are not lost.
  std::vector<std::optional<Lost>> lost_;  // By trial; null if all of it is.
  std::vector<std::pair<Datum, Datum>> replacements_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_ROUNDING_CHECK_H_
