// Searches for sizes at which a model runs.

#ifndef GRAPHIR_LIB_CHECK_SIZE_FITTING_H_
#define GRAPHIR_LIB_CHECK_SIZE_FITTING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "lib/check/input_space.h"
#include "lib/check/runner.h"

namespace graphir::check {

// Small sizes at which `source` runs on ordinary inputs. A model need not say
// that an image must be as large as a kernel, or that a mask is as long as the
// past and the new tokens together. So where a run fails, this tries the sizes
// that the failing node's operands suggest, and keeps those that get further.
// It gives up after `most_work`, with the error of the run that got furthest.
absl::StatusOr<Sizes> FitSizes(const InputSpace& space, Runner& source,
                               int64_t least, double most_work);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_SIZE_FITTING_H_
