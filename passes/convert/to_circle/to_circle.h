// The passes that convert to circle.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_TO_CIRCLE_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_TO_CIRCLE_H_

#include <vector>

#include "graphir/pass/pass.h"

namespace graphir {

std::vector<Pass> ConversionToCircle(const Target& target);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_TO_CIRCLE_H_
