// lift-convs: writes a 1-D Conv as a 2-D one of height 1. On x86, ONNX Runtime
// has kernels for blocks of channels, which take only images.

#ifndef GRAPHIR_PASSES_LIFT_CONVS_H_
#define GRAPHIR_PASSES_LIFT_CONVS_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// The Conv needs constant float32 weights of its own, more than one tap, and
// channels in multiples of 16 in each group; a depthwise one, in all. It goes
// between an Unsqueeze and a Squeeze, with any activation that the runtime
// applies within it. Depthwise and narrow layers gain the most.
Pass LiftConvs();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_LIFT_CONVS_H_
