// Arithmetic that follows arithmetic.

#include <algorithm>
#include <optional>

#include "graphir/ops/axes.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "passes/cleanup/simplify/channels.h"
#include "passes/cleanup/simplify/rules.h"

namespace graphir::simplify {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

// A larger one that stays for another use would be stored twice.
constexpr size_t kMostCopiedBytes = 4096;

Guard IsFactor() {
  return {"a constant between 2^-30 and 2^30", [](const Value& value) {
            const std::optional<Tensor> data = FloatData(&value);
            return data &&
                   (value.has_one_use() ||
                    data->bytes().size() <= kMostCopiedBytes) &&
                   IsSafeScale(*data);
          }};
}

Rule TwoScales() {
  const Pattern a = Input("a", IsFactor());
  const Pattern b = Input("b", IsFactor());
  const Pattern inner =
      Call(Operators{"inner", {ops::kMul, ops::kDiv}}, {Input("x"), a});
  const auto size = [](const Computed& shape) { return fn::product(shape); };
  return Rule("chain.scale")
      .Match(Call(Operators{"outer", {ops::kMul, ops::kDiv}},
                  {inner.Where(HasOneUse()), b}))
      .Where(size(fn::broadcast(fn::shape(a), fn::shape(b))) ==
             fn::max(size(fn::shape(a)), size(fn::shape(b))))
      .EmitWith([](const MatchResult& match, Emitter& emit) {
        const Op first = StandardOp(*match.node("inner"));
        const Op join =
            first == StandardOp(*match.node("outer")) ? ops::kMul : ops::kDiv;
        return emit.Call(
            first, {match.value("x"),
                    emit.Call(join, {match.value("a"), match.value("b")})});
      })
      .Subject("scale");
}

// TensorFlow multiplies a layer norm out. No builtin computes the whole, but
// centring first saves a product.
Rule CentreFirst() {
  const Pattern x = Input("x");
  const Pattern mean = Reduce(ops::kReduceMean, x, {"axes"}).As("mean");
  const Pattern factor = Input("factor");
  const Pattern bias = Input("bias");
  const auto once = [](const Pattern& term) {
    return term.AsWritten().Where(HasOneUse());
  };
  return Rule("chain.centre")
      .Match((once(x * factor) + once(bias - once(mean * factor))).AsWritten())
      .Replace((x - Input("mean")) * factor + bias)
      .Subject("normalisation");
}

}  // namespace

std::vector<Rule> ArithmeticRules(RuleSet set) {
  const Pattern x = Input("x");
  const Operators flip = {"flip", {ops::kNeg, ops::kNot}};
  std::vector<Rule> rules = {
      Rule("chain.negation").Match(Call(flip, {Call(flip, {x})})).Replace(x),
      TwoScales()};
  if (set != RuleSet::kStandard) rules.push_back(CentreFirst());
  return rules;
}

}  // namespace graphir::simplify
