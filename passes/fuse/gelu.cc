#include <numbers>

#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "graphir/passes/fuse_gelu.h"
#include "passes/fuse/rules.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)
using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

// The constants of Hendrycks and Gimpel's two approximations.
constexpr double kCubic = 0.044715;
constexpr double kSlope = 1.702;

// Not f64, where a constant that is right to 1e-4 is another function.
Pattern GeluOperand() {
  using enum ElementType;
  return Input("x", IsOneOf({kF32, kF16, kBF16}));
}

// x times the normal distribution function, given that function's odd part.
Pattern Gated(const Pattern& x, const Pattern& odd) {
  return OneOf({0.5 * x * (1 + odd), 0.5 * (x + x * odd)});
}

Rule ErfForm() {
  const Pattern x = GeluOperand();
  return Rule("gelu.erf").Match(Gated(x, Erf(x / sqrt2))).Replace(Gelu(x));
}

Rule TanhForm() {
  const Pattern x = GeluOperand();
  const Pattern cubic =
      OneOf({x + kCubic * Pow(x, 3), x * (1 + kCubic * x * x)});
  return Rule("gelu.tanh")
      .Match(Gated(x, Tanh(sqrt2 * inv_sqrtpi * cubic)))
      .Replace(Gelu(x).With("approximate", "tanh"));
}

Rule SigmoidForm() {
  const Pattern x = GeluOperand();
  return Rule("gelu.sigmoid")
      .Match(x * Sigmoid(kSlope * x))
      .Replace(Swish(x).With("alpha", kSlope));
}

}  // namespace

std::vector<Rule> GeluRulesWithoutSwish() {
  return {ErfForm().ThroughCasts().Subject("GELU"),
          TanhForm().ThroughCasts().Subject("GELU")};
}

std::vector<Rule> GeluRules() {
  std::vector<Rule> rules = GeluRulesWithoutSwish();
  rules.push_back(SigmoidForm().ThroughCasts().Subject("QuickGELU"));
  return rules;
}

Pass FuseGelu() {
  const auto run =
      [all = ApplyRules(GeluRules()),
       some = ApplyRules(GeluRulesWithoutSwish())](PassContext& context) {
        // No option gives Circle a Swish, so there the sigmoid form is not
        // worth reporting as a refusal.
        const bool has_swish = !circle::IsCircle(context.module()) ||
                               context.target().lowerings.contains(ops::kSwish);
        return (has_swish ? all : some).Run(context);
      };
  return Pass("fuse-gelu", run).KeepingTypes();
}

}  // namespace graphir
