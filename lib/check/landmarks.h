// The numbers at which a formula with given constants may change its behaviour.

#ifndef GRAPHIR_LIB_CHECK_LANDMARKS_H_
#define GRAPHIR_LIB_CHECK_LANDMARKS_H_

#include <span>
#include <vector>

#include "graphir/ir/element_type.h"

namespace graphir::check {

// Each constant and its neighbours, then zero, halves and small whole numbers.
// All come with their negatives.
std::vector<double> Landmarks(std::span<const double> constants,
                              ElementType element);

// Those that one step of arithmetic takes to a constant or to a half, as 37
// does in `x - 10 > 27`. Empty if there are no constants.
std::vector<double> DerivedLandmarks(std::span<const double> constants);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_LANDMARKS_H_
