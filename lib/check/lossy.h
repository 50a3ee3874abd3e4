// Holds a model that loses accuracy on purpose to an ErrorBudget.

#ifndef GRAPHIR_LIB_CHECK_LOSSY_H_
#define GRAPHIR_LIB_CHECK_LOSSY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/compare.h"
#include "lib/check/runner.h"

namespace graphir::check {

absl::Status Validate(const ErrorBudget& budget);

// Made-up inputs on which `source` runs. They are ordinary, as an approximation
// promises nothing at the extremes.
absl::StatusOr<std::vector<NamedData>> OrdinaryTrials(Runner& source,
                                                      const InputShapes& shapes,
                                                      uint64_t seed);

// Adds a row to `comparison` for each output of the runners' entry, with
// `prefix` before its name.
absl::Status CompareWithin(const ErrorBudget& budget, Runner& source,
                           Runner& result, const std::vector<NamedData>& trials,
                           const std::string& prefix, Comparison& comparison);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_LOSSY_H_
