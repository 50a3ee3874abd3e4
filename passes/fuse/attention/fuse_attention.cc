#include "graphir/passes/fuse_attention.h"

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
using enum Step::Kind;

// A MatMul or an Einsum of `a` and `b`, in either order.
Pattern Product(const Pattern& a, const Pattern& b) {
  const Operators product = {.ops = {ops::kMatMul, ops::kEinsum}};
  return OneOf({Call(product, {a, b}), Call(product, {b, a})});
}

Pattern Named(Step::Kind kind, const Pattern& step) {
  return step.As(NameOf(kind));
}

// `x` in another layout or float type.
Pattern Moved(const Pattern& x) {
  const Pattern others = Variadic("others");
  return OneOf(
      {Named(kMove, Call(Operators{"", {ops::kTranspose}, {Trait::kReshapes}},
                         {x, others})),
       Named(kCast,
             Call(Operators{.ops = {ops::kCast, ops::kCastLike}}, {x, others})
                 .Where(IsFloat()))});
}

Pattern Adjusted(const Pattern& s) {
  const Pattern mask = Input("mask");
  const Pattern k = Scalar("number");
  const Guard is_scaled = {"a positive scale", [](const Value& value) {
                             return value.producer() &&
                                    ViewScale(*value.producer());
                           }};
  return OneOf({Named(kScale, OneOf({(s * k).AsWritten(), (s / k).AsWritten()})
                                  .Where(is_scaled)),
                Named(kAdd, (s + mask).AsWritten()),
                Named(kSubtract, (s - mask).AsWritten()),
                Named(kKeepWhere, Call(ops::kWhere, {mask, s, k})),
                Named(kFillWhere, Call(ops::kWhere, {mask, k, s})),
                Named(kFloor, Call(ops::kMax, {s, k}))});
}

// PyTorch's way to give a query that sees no key no weights.
Pattern Guarded(const Pattern& w) {
  return Named(kGuard,
               Call(ops::kWhere, {Call(Op("IsNaN"), {w}).As("mask"), 0, w}));
}

// softmax(scale · Q·Kᵀ + masks) · V, with any number of scales and masks, in
// any order. As a set, Softmax also matches before opset 13.
Rule Formula() {
  const Pattern s = Input("s", IsFloat());
  const Pattern w = Input("w", IsFloat());
  const Pattern scores =
      Through(Product(Input("queries"), Input("keys")).As("product"), s,
              OneOf({Moved(s), Adjusted(s)}));
  const Pattern softmax = Call(Operators{"softmax", {ops::kSoftmax}}, {scores});
  const Pattern weights = Through(softmax, w, OneOf({Moved(w), Guarded(w)}));
  return Rule("attention")
      .Match(Product(weights.As("weights"), Input("values")))
      .Where("scores with no fewer axes than their bias", AreScoresNotBiases)
      .EmitWith([](const MatchResult& match, Emitter& emit) {
        return EmitFormula(ReadFormula(emit.rewrite().site(),
                                       *match.value("weights"), PathOf(match)),
                           emit);
      });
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
  return MayHaveOperator(module, ops::kSoftmax) ||
         MayHaveOperator(module, ops::kAttention) ||
         MayHaveOperator(module, ort::kMultiHeadAttention);
}

Pass::Result Run(PassContext& context) {
  if (!context.explain() && !MayHaveAttention(context.module())) return false;
  // The operator refuses keys and values of different lengths.
  const bool forgot_sizes = DoubtfulSizes(context.module()).ForgetAll();
  bool changed = false;
  for (const Pass& step : {ApplyRules({Formula()}),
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
