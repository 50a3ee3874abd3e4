// Activations that are spelt with several operators.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <string>

#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "passes/cleanup/simplify/rules.h"
#include "passes/common/builtins.h"

namespace graphir::simplify {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)
using enum ElementType;

const Op kHardSigmoid("HardSigmoid");

// These bind "low", "high" and "relu", each followed by `suffix`.
Pattern Clamped(const Pattern& x, const std::string& suffix) {
  const Pattern low = Scalar("low" + suffix);
  const Pattern high = Scalar("high" + suffix);
  return OneOf({Call(ops::kRelu, {x}).As("relu" + suffix),
                Call(ops::kClip, {x, OrOmitted(low), OrOmitted(high)}),
                Call(ops::kMax, {x, low}), Call(ops::kMin, {x, high})});
}

struct Bounds {
  std::optional<double> low;
  std::optional<double> high;
};

Bounds JointBounds(const MatchResult& match) {
  std::optional<double> low;
  std::optional<double> high;
  for (const std::string suffix : {"", "'"}) {
    if (match.Has("relu" + suffix)) low = std::max(low.value_or(0), 0.0);
    if (const auto bound = match.scalar("low" + suffix))
      low = std::max(low.value_or(*bound), *bound);
    if (const auto bound = match.scalar("high" + suffix))
      high = std::min(high.value_or(*bound), *bound);
  }
  return {low, high};
}

// With other bounds, two builtins would become two again.
bool IsOneOperator(const MatchResult& match) {
  const auto [low, high] = JointBounds(match);
  return !builtins::IsBuiltin(*match.nodes().front()) || !low || !high ||
         (ElementOf(match.value("x")) == kF32 &&
          ((low == 0 && high == 6) || (low == -1 && high == 1)));
}

// ONNX Runtime's Clip also bounds the infinities, so it neither comes nor goes
// where one side is open.
Value* EmitClamp(const MatchResult& match, Emitter& emit) {
  const auto [low, high] = JointBounds(match);
  Value* x = match.value("x");
  Values inputs = {x, low ? emit.Like(x, *low) : nullptr,
                   high ? emit.Like(x, *high) : nullptr};
  const bool clips =
      std::ranges::count(match.nodes(), ops::kClip, &Node::op) > 0;
  if (!clips && !high)
    return low == 0 ? emit.Call(ops::kRelu, {x})
                    : emit.Call(ops::kMax, {x, inputs[1]});
  if (!clips && !low) return emit.Call(ops::kMin, {x, inputs[2]});
  while (!inputs.back()) inputs.pop_back();
  return emit.Call(ops::kClip, inputs);
}

Rule TwoClamps() {
  const Pattern x = Input("x", IsOneOf({kF32, kF16, kF64}));
  const Computed zero = fn::select(
      fn::has(Input("relu")) || fn::has(Input("relu'")), 0, -HUGE_VAL);
  return Rule("chain.clamp")
      .Match(Clamped(Clamped(x, "").Where(HasOneUse()), "'"))
      // Only a comparison with a whole number is exact in float64.
      .Where(fn::min(HUGE_VAL, Scalar("high"), Scalar("high'")) -
                 fn::max(zero, Scalar("low"), Scalar("low'")) >=
             0)
      .Where("bounds that one operator has", IsOneOperator)
      .EmitWith(EmitClamp)
      .Subject("clamp");
}

Pattern HardSigmoid(const Pattern& x, const Computed& alpha,
                    const Computed& beta) {
  return Call(kHardSigmoid, {x})
      .With("alpha", fn::real(alpha))
      .With("beta", fn::real(beta));
}

std::vector<Rule> HardSigmoidRules() {
  const Pattern x = Input("x", IsOneOf({kF32, kF16}));
  const Pattern y = Input("y");
  const Pattern slope = Scalar("slope");
  const Pattern shift = Scalar("shift");
  // The shift may have gone into a layer's bias.
  const Pattern relu6 =
      Call(ops::kClip, {OneOf({x + shift, x}), 0, 6}).Where(HasOneUse());
  const Pattern gate = HardSigmoid(x, 1.0 / 6, fn::otherwise(shift, 0) / 6);
  const Pattern line = (slope * x + shift).Where(HasOneUse());
  return {Rule("hard-sigmoid").Match(relu6 / 6).Replace(gate),
          Rule("hard-sigmoid").Match(y * relu6 / 6).Replace(y * gate),
          Rule("hard-sigmoid")
              .Match(Call(ops::kClip, {line, 0, 1}))
              .Replace(HardSigmoid(x, slope, shift)),
          Rule("hard-swish")
              .Match(x * Call(kHardSigmoid, {x})
                             .With("alpha", 1.0 / 6)
                             .With("beta", 0.5)
                             .Where(HasOneUse()))
              .Replace(Call(Op("HardSwish"), {x}))
              .Subject("HardSwish")};
}

// There is no builtin for the gate alone.
Rule WholeHardSwish() {
  const Pattern x = Input("x", IsOneOf({kF32}));
  const Pattern fused = Call(builtins::Named("ADD"), {x, 3})
                            .With(std::string(builtins::kActivation), "RELU6")
                            .WithAnyOtherAttributes();
  const Pattern gate = OneOf({Call(ops::kClip, {x + 3, 0, 6}), fused});
  return Rule("hard-swish")
      .Match(x * gate.Where(HasOneUse()) / 6)
      .Replace(Call(Op("HardSwish"), {x}))
      .Subject("HardSwish");
}

Rule LeakyRelu() {
  const Pattern x = Input("x", IsOneOf({kF32, kF16}));
  const Pattern slope = Scalar("slope");
  return Rule("leaky-relu")
      .Match(Call(ops::kMax, {x, (slope * x).AsWritten().Where(HasOneUse())}))
      .Where(slope > 0 && slope < 1)
      .Replace(Call(Op("LeakyRelu"), {x}).With("alpha", Captured{"slope"}));
}

}  // namespace

std::vector<Rule> ActivationRules(RuleSet set) {
  std::vector<Rule> rules = {TwoClamps()};
  if (set == RuleSet::kStandard)
    std::ranges::move(HardSigmoidRules(), std::back_inserter(rules));
  if (set == RuleSet::kTflite) rules.push_back(WholeHardSwish());
  rules.push_back(LeakyRelu());
  return rules;
}

}  // namespace graphir::simplify
