// One set of inputs to try: which numbers, at which sizes.

#ifndef GRAPHIR_LIB_CHECK_TRIAL_H_
#define GRAPHIR_LIB_CHECK_TRIAL_H_

#include "absl/status/statusor.h"
#include "graphir/eval/datum.h"
#include "lib/check/input_space.h"
#include "lib/check/recipe.h"
#include "lib/ir/limits.h"

namespace graphir::check {

struct Trial {
  Sizes sizes;
  Recipe recipe;
};

// The same on every machine. Fails if the sizes contradict each other, or if
// the inputs would take more bytes in float64 than `limit` allows.
absl::StatusOr<NamedData> MakeInputs(const InputSpace& space,
                                     const Trial& trial, const Limits& limits,
                                     Limit limit);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_TRIAL_H_
