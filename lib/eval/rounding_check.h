// Judges a result that a device computed in the model's own types.
//
// How far rounding takes a result from its float64 value depends on the whole
// computation, so no multiple of epsilon suits every model. The original, run
// on the same device, is the measure: its replacement may be only so much
// worse.

#ifndef GRAPHIR_LIB_EVAL_ROUNDING_CHECK_H_
#define GRAPHIR_LIB_EVAL_ROUNDING_CHECK_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "graphir/ir/module.h"
#include "lib/eval/difference.h"

namespace graphir {

// For one output, over all trials. `exact` is the float64 result.
class RoundingCheck {
 public:
  enum Side : uint8_t { kOriginal, kReplacement };

  // What the coarsest float of the module allows, as Differ's tolerance.
  static double ToleranceOf(const Module& module);

  void Add(Side side, const Datum& exact, const Datum& computed);

  // If the original overflows or gets an integer wrong, it finds no mismatch.
  Difference Judge(double tolerance) const;

 private:
  Difference original_;
  std::vector<std::pair<Datum, Datum>> replacements_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_EVAL_ROUNDING_CHECK_H_
