// The passes of each conversion.

#ifndef GRAPHIR_PASSES_CONVERT_CONVERSIONS_H_
#define GRAPHIR_PASSES_CONVERT_CONVERSIONS_H_

#include <vector>

#include "graphir/pass/pass.h"

namespace graphir {

std::vector<Pass> ConversionToCircle(const Target& target);

std::vector<Pass> ConversionToOnnx(const Target& target);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_CONVERT_CONVERSIONS_H_
