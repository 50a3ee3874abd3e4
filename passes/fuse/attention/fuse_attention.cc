#include "graphir/passes/fuse_attention.h"

#include <string>

#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/common/doubtful_sizes.h"
#include "passes/fuse/attention/emitter.h"
#include "passes/fuse/attention/path.h"
#include "passes/fuse/attention/site.h"

namespace graphir {
namespace attention {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

constexpr int kMostMoves = 3;

// A MatMul or an Einsum of `a` and `b`, in either order.
Pattern Product(const Pattern& a, const Pattern& b) {
  return OneOf({Call(ops::kMatMul, {a, b}), Call(ops::kMatMul, {b, a}),
                Call(ops::kEinsum, {a, b}).WithAnyOtherAttributes(),
                Call(ops::kEinsum, {b, a}).WithAnyOtherAttributes()});
}

// `x` in any layout and type.
Pattern Moved(Pattern x) {
  for (int i = 0; i < kMostMoves; ++i) {
    const Pattern shape = Input("shape" + std::to_string(i));
    x = OneOf({x, Call(ops::kCast, {x}).WithAnyOtherAttributes(),
               Call(ops::kTranspose, {x}).WithAnyOtherAttributes(),
               Call(ops::kReshape, {x, shape}).WithAnyOtherAttributes()});
  }
  return x;
}

// `x`, or PyTorch's way to give a query that sees no key no weights.
Pattern Guarded(const Pattern& x) {
  return OneOf({x, Call(ops::kWhere, {Call(Op("IsNaN"), {x}), 0, x})});
}

Value* Fuse(Value& weights, Emitter& emit) {
  return EmitFormula(ReadFormula(emit.rewrite().site(), weights), emit);
}

// softmax(scale · Q·Kᵀ + masks) · V. The masks may be any number, so it is
// FindPath that takes the scores apart.
Rule Formula() {
  const Pattern scores =
      Input("scores", {"a product of queries and keys", FollowsProduct});
  const Pattern softmax =
      Call(ops::kSoftmax, {scores}).WithAnyOtherAttributes();
  const Pattern weights = Moved(Guarded(softmax))
                              .Where({"weights from a Softmax", FollowsSoftmax})
                              .As("weights");
  return Rule("attention")
      .Match(Product(weights, Input("values")))
      .EmitWith([](const MatchResult& match, Emitter& emit) {
        return Fuse(*match.value("weights"), emit);
      });
}

// Patterns match no Softmax before opset 13, where it flattens its input.
Pass::Result FuseWithOldSoftmax(Node& node, PassContext& context) {
  if (!IsProduct(node) || node.graph().opset() >= kOneAxisSoftmaxOpset)
    return false;
  Value& weights = *node.input(FollowsSoftmax(*node.input(0)) ? 0 : 1);
  if (!FollowsSoftmax(weights) || !FollowsProduct(weights)) return false;
  Rewrite rewrite(context, node, "attention");

  return rewrite.ReplaceSite(
      [&](Emitter& emit) { return Fuse(weights, emit); });
}

Pass::Result AbsorbLayouts(Node& node, PassContext& context) {
  if (!Applies(node, ops::kAttention) || node.inputs().size() > 4 ||
      node.outputs().size() != 1)
    return false;
  const std::optional<Site> site = ReadOperator(node);
  if (!site || !CanShorten(*site)) return false;
  Rewrite rewrite(context, node, "attention.layouts", "attention");

  return rewrite.ReplaceSite(
      [&](Emitter& emit) { return EmitOperator(*site, emit); });
}

// An operator that the model has already must stay what it is.
Target WithoutLowerings(Target target) {
  target.lowerings.erase(ops::kAttention);
  return target;
}

bool MayHaveAttention(const Module& module) {
  bool found = false;
  ForEachNode(module, [&](const Node& node) {
    const Op op = StandardOp(node);
    found |= op == ops::kSoftmax || op == ops::kAttention ||
             op == ort::kMultiHeadAttention;
  });
  return found;
}

Pass::Result Run(PassContext& context) {
  if (!context.explain() && !MayHaveAttention(context.module())) return false;
  // The operator refuses keys and values of different lengths.
  const bool forgot_sizes = DoubtfulSizes(context.module()).ForgetAll();
  bool changed = false;
  for (const Pass& step :
       {ApplyRules({Formula()}), Pass::OnEachNode("", FuseWithOldSoftmax),
        Pass::OnEachNode("", AbsorbLayouts)
            .ForTarget(WithoutLowerings(context.target())),
        Pass::OnEachNode("", AbsorbBiases)}) {
    GRAPHIR_ASSIGN_OR_RETURN(const bool result, step.Run(context));
    changed |= result;
  }
  if (forgot_sizes) InferTypes(context.module());
  return changed;
}

}  // namespace
}  // namespace attention

Pass FuseAttention() {
  return Pass("fuse-attention", attention::Run).KeepingTypes();
}

}  // namespace graphir
