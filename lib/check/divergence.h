// Finds where two models first part ways.

#ifndef GRAPHIR_LIB_CHECK_DIVERGENCE_H_
#define GRAPHIR_LIB_CHECK_DIVERGENCE_H_

#include <optional>
#include <string>

#include "lib/check/runner.h"

namespace graphir::check {

struct Divergence {
  std::string value;  // Its name.
  std::string description;
};

// The first value of `result` that differs on `inputs` from its namesake in
// `source`, by more than the rounding of the types before it. It holds up to
// 1 GiB of the source's values, and compares no others.
std::optional<Divergence> FirstDivergence(Runner& source, Runner& result,
                                          const NamedData& inputs,
                                          double tolerance);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_DIVERGENCE_H_
