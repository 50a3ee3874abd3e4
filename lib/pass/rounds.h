// The schedule of Pass::Repeat.

#ifndef GRAPHIR_LIB_PASS_ROUNDS_H_
#define GRAPHIR_LIB_PASS_ROUNDS_H_

#include <algorithm>
#include <cstddef>

#include "absl/functional/function_ref.h"
#include "graphir/pass/pass.h"
#include "graphir/support/status.h"

namespace graphir {

// Calls `run` with 0 to `count` - 1 round and round, until `count` calls in a
// row have changed nothing. Returns false if it had to stop before that. A call
// that `settles` leaves nothing more for itself to do, and so counts as one.
inline absl::StatusOr<bool> RunRounds(
    size_t count, int max_rounds, absl::FunctionRef<Pass::Result(size_t)> run,
    absl::FunctionRef<bool(size_t)> settles) {
  size_t idle = 0;
  for (size_t turn = 0; idle < count && turn < count * std::max(max_rounds, 1);
       ++turn) {
    GRAPHIR_ASSIGN_OR_RETURN(const bool changed, run(turn % count));
    idle = !changed ? idle + 1 : settles(turn % count) ? 1 : 0;
  }
  return idle == count;
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_ROUNDS_H_
