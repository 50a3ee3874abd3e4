// Chooses sizes for the symbolic axes of a model's inputs.

#ifndef GRAPHIR_LIB_CHECK_SIZES_H_
#define GRAPHIR_LIB_CHECK_SIZES_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/check/input_space.h"
#include "lib/check/runner.h"

namespace graphir::check {

// Which symbols SmallSizes tells apart.
enum class Distinct : uint8_t { kAll, kNamed, kNone };

// Sizes from `least` up.
Sizes SmallSizes(const InputSpace& space, int64_t least, Distinct distinct);

// Small sizes at which `source` runs on ordinary inputs. A model need not say
// that an image must be as large as a kernel, or that a mask is as long as the
// past and the new tokens together. So where a run fails, this tries the sizes
// that the failing node's operands suggest, and keeps those that get further.
// It gives up after `most_work`, with the error of the run that got furthest.
absl::StatusOr<Sizes> FitSizes(const InputSpace& space, Runner& source,
                               int64_t least, double most_work);

// Variations of `sizes`, which put 0, 1, a neighbour, the double, and a size
// past every constant bound for one symbol or for several. The source need not
// run on them.
std::vector<Sizes> EdgeSizes(const InputSpace& space, const Sizes& sizes);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_SIZES_H_
