// The passes of each conversion.

#ifndef GRAPHIR_PASSES_CONVERT_CONVERSIONS_H_
#define GRAPHIR_PASSES_CONVERT_CONVERSIONS_H_

#include <vector>

#include "graphir/pass/pass.h"

namespace graphir {

std::vector<Pass> ConversionToCircle(const Target& target);

// From Circle. None if TFLite has all that can be rewritten.
std::vector<Pass> ConversionToTflite(const Module& module);

std::vector<Pass> ConversionToOnnx(const Target& target);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_CONVERT_CONVERSIONS_H_
