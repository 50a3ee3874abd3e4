#include "graphir/ops/standard.h"
#include "graphir/passes/fuse_gru.h"
#include "passes/fuse/recurrent/layer.h"

namespace graphir {
namespace {

Values EmitGru(const RecurrenceMatch& match, Emitter& emit) {
  const auto& of = match.weights;
  const AffineWeights& c = of.at("c");
  const bool resets_after = !c.matrices.empty();
  std::vector<AffineWeights> gates = {of.at("z"), of.at("r"), of.at("n")};
  if (resets_after) gates.back().matrices.push_back(c.matrices[0]);
  return recurrent::EmitLayer(
      ops::kGru, gates,
      {{"hidden_size", match.units}, {"linear_before_reset", resets_after}},
      match, emit, resets_after ? c.bias : std::span<const double>());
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
  return ApplyRecurrence(
      Recurrence("gru", x).State(h, z * h + (1 - z) * n).ReplaceWith(EmitGru),
      "fuse-gru");
}

}  // namespace graphir
