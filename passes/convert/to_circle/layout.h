// Brings convolutional networks to Circle's layout, with the channels last.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LAYOUT_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LAYOUT_H_

#include "graphir/pass/pass.h"

namespace graphir::to_circle {

// Lowers the operators that have a layout, and leaves standard Transposes round
// them. From here on the module imports Circle's domain besides ONNX's.
Pass LowerToChannelsLast();

// Moves and cancels those Transposes.
Pass SinkStandardTransposes();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LAYOUT_H_
