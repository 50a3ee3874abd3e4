// Finds the arithmetic that gives a state's next value, as z * h + (1 - z) * n.
//
// The graph's arithmetic is multiplied out and compared with the formula's
// polynomial, so no way of writing it needs a case of its own.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_BLEND_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_BLEND_H_

#include <optional>
#include <vector>

#include "lib/pattern/recurrence/formula.h"
#include "lib/pattern/recurrence/rows.h"

namespace graphir::recurrence {

struct BlendMatch {
  struct Atom {
    Value* value = nullptr;  // Null if a zero state has made it vanish.
    bool is_flipped = false;
  };

  Value* output;
  // Null if it is zero, whether or not the exporter folded it away.
  Value* state;
  std::vector<Atom> atoms;  // By variable.
};

// Both look at a bounded number of nodes, and need a matrix.
std::optional<BlendMatch> MatchBlend(const Formula& formula, const Blend& blend,
                                     Value& output, const IndexScope& scope);
// The first blend, with `anchor` for the anchor whatever computes it.
std::optional<BlendMatch> FindBlend(const Formula& formula, Value& anchor,
                                    const IndexScope& scope);

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_BLEND_H_
