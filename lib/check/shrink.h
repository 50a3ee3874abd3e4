// Makes a counterexample small enough to read.

#ifndef GRAPHIR_LIB_CHECK_SHRINK_H_
#define GRAPHIR_LIB_CHECK_SHRINK_H_

#include <span>
#include <string>

#include "lib/check/search.h"

namespace graphir::check {

// Smaller sizes and simpler numbers that fail in the same way, as far as
// `most_work` finds them. Requires `failure.trial`.
Failure Shrink(Failure failure, const InputSpace& space, Judge& judge,
               double most_work);

// "x = 7 gives 6 against 7": the source's result, then the other's. If there
// are `names`, they stand for the inputs' keys.
std::string Describe(const Failure& failure, const InputSpace& space,
                     std::span<const std::string> names = {});

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_SHRINK_H_
