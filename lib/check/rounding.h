// Runs in float64 that show how much of a difference rounding can explain.
//
// How far rounding moves a result depends on the whole computation, so no
// multiple of epsilon suits every model. It is measured instead, element by
// element, by running the model with its numbers slightly disturbed.

#ifndef GRAPHIR_LIB_CHECK_ROUNDING_H_
#define GRAPHIR_LIB_CHECK_ROUNDING_H_

#include <cstdint>

#include "lib/eval/interpreter.h"
#include "lib/support/hash_tables.h"

namespace graphir::check {

// For one side of a comparison. It borrows that module, whose types must have
// been inferred, and must outlive the adjustments that it gives.
class Rounding {
 public:
  Rounding(const Module& module, const Module& other_side, bool is_source);

  // Rounds only where that is the formula's purpose: in `x + c - c` with a
  // large c, and in a Cast to a float in which nothing is computed.
  Adjustment Exact() const;

  // Also moves each constant that the other side lacks by as much as it may
  // have been rounded, and each other number by a little more than float32
  // would. Equal numbers stay equal, and simple ones such as 2.5 stay put, so
  // that a mistake which shows only at a tie is not taken for rounding.
  Adjustment WithRoundedConstants(uint64_t seed) const;

  // Instead moves every number by a few units in the last place of its type.
  Adjustment WithRoundedArithmetic(uint64_t seed) const;

 private:
  HashSet<const Value*> rounded_on_purpose_;
  // Each with the fraction of itself by which it may be off.
  HashMap<const Value*, double> own_constants_;
  // Attributes cannot be moved, so numbers that equal one stay put too.
  HashSet<double> attributes_;
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_ROUNDING_H_
