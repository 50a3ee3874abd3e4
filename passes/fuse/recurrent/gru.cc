#include "graphir/ops/standard.h"
#include "graphir/passes/fuse_gru.h"
#include "passes/fuse/recurrent/layer.h"

namespace graphir {
namespace {

Values EmitGru(const RecurrenceMatch& match, Emitter& emit) {
  using recurrent::GateOf;
  const bool resets_after = !match.weights.at("c").matrices.empty();
  recurrent::Gate n = GateOf(match, "n");
  if (resets_after) {
    n.state_weights = GateOf(match, "c").state_weights;
    n.state_bias = GateOf(match, "c").bias;
  }
  return recurrent::EmitLayer(
      ops::kGru, {GateOf(match, "z"), GateOf(match, "r"), n},
      {{"hidden_size", match.units}, {"linear_before_reset", resets_after}},
      match, emit);
}

}  // namespace

Pass FuseGru() {
  using namespace pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x");
  const Pattern h = Input("h");
  const Pattern z = Sigmoid(Affine("z", {x, h}));
  const Pattern r = Sigmoid(Affine("r", {x, h}));
  const Pattern n = Tanh(OneOf(
      {Affine("n", {x}) + r * Affine("c", {h}), Affine("n", {x, r * h})}));
  return recurrent::FusionOf(
      Recurrence("gru", x).State(h, z * h + (1 - z) * n).ReplaceWith(EmitGru),
      ops::kGru);
}

}  // namespace graphir
