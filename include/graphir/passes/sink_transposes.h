// sink-transposes: moves Transposes through the operators that can work in any
// order of axes, and cancels them. A backend with another layout can wrap each
// convolution in Transposes, and leave the rest to this.

#ifndef GRAPHIR_PASSES_SINK_TRANSPOSES_H_
#define GRAPHIR_PASSES_SINK_TRANSPOSES_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Works on standard operators at opset 13 and up, whose ranks must be known;
// all others are barriers. The target must accept standard operators.
//
// A connected region changes its order if that leaves fewer Transposes, or as
// many but later ones. Constants are transposed on the way. A Transpose that
// moves no element becomes a Reshape, or a Squeeze and an Unsqueeze. Linear in
// the nodes.
//
// In Circle and TFLite it moves TRANSPOSEs of float32, up to rank 5, through
// elementwise operators, reshapes, reductions, pads, slices, splits and joins.
Pass SinkTransposes();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_SINK_TRANSPOSES_H_
