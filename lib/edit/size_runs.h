// Tests a new size by running the model on made-up inputs.

#ifndef GRAPHIR_LIB_EDIT_SIZE_RUNS_H_
#define GRAPHIR_LIB_EDIT_SIZE_RUNS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "lib/check/runner.h"

namespace graphir::edit {

// An axis of an input that has become longer.
struct Growth {
  std::string input;  // Its key in the runner's entry.
  size_t axis;
  int64_t old_size;
};

// Fails if the model does not run. Otherwise the result is empty, or names an
// output that reads an input up to its old size and no further. That is how a
// loop with a constant count shows, or steps that were unrolled.
absl::StatusOr<std::string> TryToRun(check::Runner& runner,
                                     std::span<const Growth> growths = {});

}  // namespace graphir::edit

#endif  // GRAPHIR_LIB_EDIT_SIZE_RUNS_H_
