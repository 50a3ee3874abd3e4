// What Circle and TFLite ask of a pipeline.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_CIRCLE_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_CIRCLE_H_

#include <string>
#include <string_view>

#include "lib/pass/format.h"

namespace graphir::circle {

const Format& CircleFormat();

// `fusions` are those that only some targets have, each after a comma.
std::string DefaultPasses(std::string_view fusions);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_CIRCLE_H_
