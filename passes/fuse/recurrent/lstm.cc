#include "graphir/ops/standard.h"
#include "graphir/passes/fuse_lstm.h"
#include "passes/fuse/recurrent/layer.h"

namespace graphir {
namespace {

Values EmitLstm(const RecurrenceMatch& match, Emitter& emit) {
  const auto& of = match.weights;
  return recurrent::EmitLayer(ops::kLstm,
                              {of.at("i"), of.at("o"), of.at("f"), of.at("g")},
                              {{"hidden_size", match.units}}, match, emit);
}

}  // namespace

Pass FuseLstm() {
  using namespace pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x");
  const Pattern h = Input("h");
  const Pattern c = Input("c");
  const Pattern i = Sigmoid(Affine("i", {x, h}));
  const Pattern f = Sigmoid(Affine("f", {x, h}));
  const Pattern o = Sigmoid(Affine("o", {x, h}));
  const Pattern g = Tanh(Affine("g", {x, h}));
  const Pattern next_c = f * c + i * g;
  return ApplyRecurrence(Recurrence("lstm", x)
                             .State(h, o * Tanh(next_c))
                             .State(c, next_c)
                             .ReplaceWith(EmitLstm),
                         "fuse-lstm");
}

}  // namespace graphir
