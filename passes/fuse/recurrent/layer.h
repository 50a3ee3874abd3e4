// What fuse-gru and fuse-lstm share: ONNX's form of a recurrent layer.

#ifndef GRAPHIR_PASSES_FUSE_RECURRENT_LAYER_H_
#define GRAPHIR_PASSES_FUSE_RECURRENT_LAYER_H_

#include <span>
#include <vector>

#include "graphir/pattern/recurrence.h"

namespace graphir::recurrent {

// `gates` are in the operator's order, each of the input and a state. The last
// may have a `state_bias`, which the operator does not simply add to its own.
Values EmitLayer(Op op, const std::vector<AffineWeights>& gates,
                 Attributes attributes, const RecurrenceMatch& match,
                 Emitter& emit, std::span<const double> state_bias = {});

}  // namespace graphir::recurrent

#endif  // GRAPHIR_PASSES_FUSE_RECURRENT_LAYER_H_
