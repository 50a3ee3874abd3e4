// What Circle and TFLite ask of a pipeline.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_CIRCLE_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_CIRCLE_H_

#include "lib/pass/format.h"

namespace graphir::circle {

const Format& CircleFormat();

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_CIRCLE_H_
