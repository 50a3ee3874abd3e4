// What fuse-gru and fuse-lstm share: ONNX's form of a recurrent layer.

#ifndef GRAPHIR_PASSES_FUSE_RECURRENT_LAYER_H_
#define GRAPHIR_PASSES_FUSE_RECURRENT_LAYER_H_

#include <span>
#include <string>
#include <vector>

#include "graphir/pattern/recurrence.h"

namespace graphir::recurrent {

struct Gate {
  std::span<const double> input_weights;
  std::span<const double> state_weights;
  std::span<const double> bias;
  // Only where the operator does not simply add it to `bias`.
  std::span<const double> state_bias = {};
};
// The Affine `name` of the input and a state.
Gate GateOf(const RecurrenceMatch& match, const std::string& name);

// `gates` are in the operator's order.
Values EmitLayer(Op op, const std::vector<Gate>& gates, Attributes attributes,
                 const RecurrenceMatch& match, Emitter& emit);

// Applies `recurrence`, and lets the last step of each `op` be read from its
// last state.
Pass FusionOf(const Recurrence& recurrence, Op op);
// Defined in last_state.cc, for a Gather or Slice of the last step.
Pass::Result TakeLastState(Op op, Node& node, PassContext& context);

}  // namespace graphir::recurrent

#endif  // GRAPHIR_PASSES_FUSE_RECURRENT_LAYER_H_
