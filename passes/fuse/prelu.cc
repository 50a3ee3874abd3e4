#include "graphir/ops/standard.h"
#include "graphir/passes/fuse_prelu.h"
#include "passes/fuse/rules.h"

namespace graphir {

std::vector<Rule> PReluRules() {
  using namespace pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x", IsOneOf({ElementType::kF32, ElementType::kF16}));
  const Pattern slope = Input("slope", IsConstant());
  const Pattern k = Scalar("k");
  const Pattern relu = Call(ops::kRelu, {x});
  const Pattern above = OneOf({relu, Call(ops::kMax, {x, 0})});
  const auto compared = [&](const char* strictly, const char* or_equal) {
    return Call(Operators{.ops = {Op(strictly), Op(or_equal)}}, {x, 0});
  };
  const auto prelu = [&](const Pattern& formula, const Pattern& whole_slope) {
    return Rule("prelu")
        .Match(formula)
        .Where(fn::broadcast(fn::shape(x), fn::shape(slope)) == fn::shape(x))
        .Replace(Call(Op("PRelu"), {x, whole_slope}))
        .Subject("PRelu");
  };
  return {prelu(above + k * slope * (x - Call(ops::kAbs, {x})),
                slope * Pattern(2 * Computed(k))),
          prelu(above + k * slope * Call(ops::kRelu, {-x}),
                slope * Pattern(0 - Computed(k))),
          prelu(above + k * slope * Call(ops::kMin, {x, 0}), slope * k),
          prelu(OneOf({Call(ops::kWhere, {compared("Greater", "GreaterOrEqual"),
                                          x, slope * x}),
                       Call(ops::kWhere,
                            {compared("Less", "LessOrEqual"), slope * x, x})}),
                slope)};
}

Pass FusePRelu() { return ApplyRules(PReluRules(), "fuse-prelu"); }

}  // namespace graphir
