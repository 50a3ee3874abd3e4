#include "graphir/passes/fuse_norm.h"

#include <algorithm>
#include <string>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/advice.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/common/builtins.h"
#include "passes/fuse/norm/emitter.h"
#include "passes/fuse/norm/formula.h"
#include "passes/fuse/rules.h"

namespace graphir {
namespace norm {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

Norm LayerNormOf(const MatchResult& match) {
  Norm norm = NormOf(match);
  norm.bias = match.value("bias");
  return norm;
}

Rule LayerNormRule(std::string name, const Pattern& formula) {
  return RuleFor(std::move(name), formula)
      .Where("a variance with the reduced axes put back", RestoresAxes)
      .Where("a mean over the last axes, or over the channels alone",
             [](const MatchResult& match) {
               const Norm norm = NormOf(match);
               return norm.IsOverLastAxes() || norm.IsOverChannels();
             })
      .Where("a scale and a bias with the sizes of the normalised axes",
             [](const MatchResult& m) {
               const Norm norm = LayerNormOf(m);
               return norm.ParametersFit() || norm.IsOfInstances();
             })
      .EmitWith([](const MatchResult& match, Emitter& emit) {
        const Norm norm = LayerNormOf(match);
        return norm.ParametersFit()
                   ? Emit(ops::kLayerNormalization, norm, emit)
                   : EmitByChannel(ops::kInstanceNormalization, norm, {}, emit);
      })
      .Subject("LayerNorm");
}

Rule LayerForm() {
  const Pattern x = Operand("x");
  const Pattern mean = Mean(x);
  return LayerNormRule(
      "norm.layer",
      Shifted(Scaled((x - mean) / GuardedRoot(Variance(x, mean)))));
}

// As TensorFlow's batch_normalization multiplies it out.
Rule ExpandedLayerForm() {
  const Pattern x = Operand("x");
  const Pattern mean = Mean(x);
  const Pattern factor = Scaled(1 / GuardedRoot(Variance(x, mean)));
  return LayerNormRule("norm.layer-expanded",
                       Shifted(x * factor - mean * factor));
}

const Node* ProducerPastCast(const Value& value) {
  const Node* node = value.producer();
  return node && ViewCast(*node) ? node->input(0)->producer() : node;
}

// The root mean square of `y - mean(y)` belongs to a layer normalisation.
bool IsCentred(const Value& x) {
  const Node* difference = ProducerPastCast(x);
  if (!difference || difference->op() != ops::kSub || !difference->input(1))
    return false;
  const Node* mean = difference->input(1)->producer();
  return mean && mean->input(0) == difference->input(0) &&
         (mean->op() == ops::kReduceMean ||
          mean->op().name() == "GlobalAveragePool");
}

// Whether ONNX Runtime fuses this spelling itself when it loads the model. Its
// operator for that is faster than the Skip operator that the target emits.
bool RuntimeFusesIt(const MatchResult& match) {
  const auto has = [&](Op op) {
    return std::ranges::count(match.nodes(), op, &Node::op) > 0;
  };
  const auto divides_x = [](const Node* node) {
    return node->op() == ops::kDiv && !ViewScalar(*node->input(0));
  };
  return has(ops::kPow) && has(ops::kReduceMean) &&
         std::ranges::any_of(match.nodes(), divides_x);
}

Value* EmitRmsNorm(const MatchResult& match, Emitter& emit) {
  Value* y = Emit(ops::kRMSNormalization, NormOf(match), emit);
  if (std::ranges::count(y->graph().nodes(), ort::kSkipRmsNorm, &Node::op) >
          0 &&
      RuntimeFusesIt(match))
    Refuse("would be slower than ONNX Runtime's own fusion of it: ",
           advice::RaiseOpset(23));
  return y;
}

Rule RmsRule(const Pattern& formula) {
  return RuleFor("norm.rms", Scaled(formula))
      .Where("an input that is not centred",
             [](const MatchResult& m) { return !IsCentred(*m.value("x")); })
      .Where("a mean over the last axes",
             [](const MatchResult& m) { return NormOf(m).IsOverLastAxes(); })
      .Where("a scale with the sizes of the normalised axes",
             [](const MatchResult& m) { return NormOf(m).ParametersFit(); })
      .EmitWith(EmitRmsNorm)
      .Subject("RMSNorm");
}

Rule RmsForm() {
  const Pattern x = Operand("x");
  return RmsRule(x / GuardedRoot(MeanSquare(x)));
}

// No standard operator is the reciprocal of a root.
Rule RmsFormWithRsqrt() {
  const Pattern x = Operand("x");
  return RmsRule(
      x * Call(builtins::Named("RSQRT"), {MeanSquare(x) + Scalar("epsilon")}));
}

// This rule fuses nothing. It reports why the formula stays, which is too
// unlike the other rules to show as a near miss.
Rule EpsilonOutsideRoot() {
  const Pattern x = Operand("x");
  return Rule("norm.epsilon-outside")
      .Match(x / (Sqrt(Mean(x * x)) + Scalar("epsilon")))
      .ThroughCasts()
      .EmitWith([](const MatchResult&, Emitter&) -> Value* {
        Refuse("adds epsilon outside the root, as no operator does");
      })
      .Subject("normalisation");
}

}  // namespace
}  // namespace norm

std::vector<Rule> NormRules() {
  return {norm::LayerForm(), norm::ExpandedLayerForm(), norm::BatchForm(),
          norm::RmsForm()};
}

Pass FuseNorm() {
  std::vector<Rule> rules = NormRules();
  rules.push_back(norm::RmsFormWithRsqrt());
  rules.push_back(norm::EpsilonOutsideRoot());
  return ApplyRules(std::move(rules), "fuse-norm");
}

}  // namespace graphir
