// From Circle to TFLite, which lacks its norms.

#include <string>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/node_reader.h"
#include "passes/convert/conversions.h"

namespace graphir {
namespace {

const Op kCircleInstanceNorm(circle::kDomain, "INSTANCE_NORM");
const Op kCircleRmsNorm(circle::kDomain, "RMS_NORM");

bool IsCircleNorm(const Node& node) {
  return node.op() == kCircleInstanceNorm || node.op() == kCircleRmsNorm;
}

// `x` over the root of its mean square along `axes`, times the norm's scale.
Value* Rescaled(Emitter& emit, const NodeReader& norm, Value* x,
                const Ints& axes) {
  Value* square = emit.Reduce("ReduceMean", emit.Call("Mul", {x, x}), axes);
  Value* root =
      emit.Call("Sqrt", {emit.Call("Add", {square, norm.Float("epsilon")})});
  return emit.Call("Mul", {emit.Call("Div", {x, root}), norm.input(1)});
}

Value* SpeltInstanceNorm(Emitter& emit, const NodeReader& norm) {
  Value* x = norm.input(0);
  Require(RankOf(x) == 4, "needs a rank other than 4");
  const Ints axes = {1, 2};
  Value* centred = emit.Call("Sub", {x, emit.Reduce("ReduceMean", x, axes)});
  Value* y =
      emit.Call("Add", {Rescaled(emit, norm, centred, axes), norm.input(2)});
  const std::string name = norm.String("fused_activation_function", "NONE");
  if (name == "NONE") return y;
  if (name == "RELU") return emit.Call("Relu", {y});
  if (name == "RELU6") return emit.Call("Clip", {y, 0.0, 6.0});
  Require(name == "RELU_N1_TO_1", "needs the fused activation ", name);
  return emit.Call("Clip", {y, -1.0, 1.0});
}

// A norm that stays is named by export, which refuses the model.
Pass::Result SpellOutNorm(Node& node, PassContext& context) {
  if (!IsCircleNorm(node)) return false;
  Rewrite rewrite(context, node, node.op().name());
  return rewrite.ReplaceSite([&](Emitter& emit) {
    const NodeReader norm(node);
    if (node.op() == kCircleInstanceNorm) return SpeltInstanceNorm(emit, norm);
    RequireWellFormed(node.inputs().size() == 2);
    return Rescaled(emit, norm, norm.input(0), {-1});
  });
}

}  // namespace

std::vector<Pass> ConversionToTflite(const Module& module) {
  bool has_norms = false;
  ForEachNode(module,
              [&](const Node& node) { has_norms |= IsCircleNorm(node); });
  if (!has_norms) return {};
  return {Pass::OnEachNode("spell-out-norms", SpellOutNorm)};
}

}  // namespace graphir
