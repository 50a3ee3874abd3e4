#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/passes/fuse_runtime.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/common/conditions.h"
#include "passes/fuse/rules.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)
using enum ElementType;

Pattern Operand(std::string name) {
  return Input(std::move(name), IsOneOf({kF32, kF16}));
}

Pattern Row(std::string name) { return Input(std::move(name), HasRank(1)); }

// `standard` and `own` are the two operators for one form of GELU.
Rule BiasGelu(std::string name, const char* standard, Op own, Op fused) {
  const Pattern x = Operand("x");
  const Pattern bias = Row("bias");
  return Rule(std::move(name))
      .Match(OneOf({Gelu(x + bias).With("approximate", standard),
                    Call(own, {x + bias})}))
      .Where("a bias along the last axis, and no other use of the sum",
             [](const MatchResult& match) {
               return IsRowOf(match.value("bias"), *match.value("x")) &&
                      IsUnshared(match);
             })
      .Replace(Call(fused, {x, bias}))
      .Subject("bias GELU");
}

// Runtimes fuse a Conv of dequantised weights in ways of their own.
Rule ConvRelu() {
  const Pattern conv =
      Call(ops::kConv, {Input("x", IsOneOf({kF32})), Input("w", IsConstant()),
                        OneOf({Input("bias"), Omitted()})})
          .WithAnyOtherAttributes();
  return Rule("runtime.conv-relu")
      .Match(Call(ops::kRelu, {conv.As("conv").Where(HasOneUse())}))
      .EmitWith([](const MatchResult& match, Emitter& emit) {
        NodeSpec spec = SpecOf(*match.value("conv")->producer());
        spec.attributes.Set("activation", "Relu");
        return emit.Call(ort::kFusedConv, spec.inputs, spec.attributes);
      })
      .Subject("Conv and Relu");
}

Pattern Residual() {
  const Pattern sum = Operand("x") + Operand("skip");
  return OneOf({sum + Row("bias"), sum}).As("sum");
}

bool HasResidualOfOneShape(const MatchResult& match) {
  const Value& x = *match.value("x");
  const Value& skip = *match.value("skip");
  return (x.type().rank() == 2 || x.type().rank() == 3) &&
         HaveSameShape(x.type(), skip.type()) && !ViewConstant(skip) &&
         IsRowOf(match.value("bias"), x) &&
         IsUnshared(match, match.value("sum"));
}

// The norm's inputs after the first are its weights.
bool NormalizesRows(const MatchResult& match) {
  const Node& norm = *match.roots().front()->producer();
  const Value& sum = *match.value("sum");
  const int64_t axis = norm.attributes().GetOr<int64_t>("axis", -1).value_or(0);
  return NormalizeAxis(axis, sum.type()) == sum.type().dims().size() - 1 &&
         std::ranges::all_of(norm.inputs().subspan(1), [&](const Value* row) {
           return IsRowOf(row, sum) && (!row || row->type().element_type() ==
                                                    sum.type().element_type());
         });
}

// The kernels take their batch from the first addend, and do not check that of
// the second. So if a run gives one symbol two sizes, they would drop samples.
Value* WithBatchOf(Value* x, Value* skip, Rewrite& rewrite) {
  if (x->type().rank() != 3 || x->type().dims().front().is_static()) return x;
  return rewrite.Emit(ops::kExpand, {x, rewrite.Emit(ops::kShape, {skip})});
}

// `weights` are the names of the operator's inputs between the skip and the
// bias. The epsilon that was matched is multiplied by `epsilon_factor`.
Rule SkipNorm(std::string name, const Pattern& norm, Op op,
              std::vector<std::string> weights, float epsilon_factor = 1) {
  const auto epsilon_of = [](const MatchResult& match) {
    const Attribute* epsilon = match.attribute("epsilon");
    return epsilon ? epsilon->get_if<float>() : nullptr;
  };
  const auto replace = [=, weights = std::move(weights)](
                           const MatchResult& match, Rewrite& rewrite) {
    Value* sum = match.value("sum");
    const bool is_shared = std::ranges::any_of(
        sum->uses(),
        [&](const Use& use) { return use.user() != &rewrite.site(); });
    Value* skip = match.value("skip");
    NodeSpec spec{op,
                  {WithBatchOf(match.value("x"), skip, rewrite), skip},
                  {{"epsilon", *epsilon_of(match) * epsilon_factor}},
                  is_shared ? size_t{4} : 1};
    for (const std::string& weight : weights)
      spec.inputs.push_back(match.value(weight));
    spec.inputs.push_back(match.value("bias"));
    while (!spec.inputs.back()) spec.inputs.pop_back();
    const std::vector<Value*> results = rewrite.Emit(std::move(spec));
    if (Node* node = results[0]->producer(); node && is_shared) {
      // The kernel does not write the statistics that come between.
      node->OmitOutput(1);
      node->OmitOutput(2);
      rewrite.Replace(sum, results[3]);
    }
    return std::vector{results[0]};
  };
  return Rule(std::move(name))
      .Match(norm.With("epsilon", Captured{"epsilon"}))
      .Where("two addends of one shape, of rank 2 or 3", HasResidualOfOneShape)
      .Where("an epsilon", epsilon_of)
      .ReplaceWith(replace)
      .Subject("skip norm");
}

// Before opset 23, the target writes RMSNormalization as that of a value added
// to itself, with four times the epsilon.
Rule SkipDoubledRmsNorm() {
  const Pattern sum = Residual();
  return SkipNorm("runtime.skip-doubled-rms-norm",
                  Call(ort::kSkipRmsNorm, {sum, sum, Row("scale")}),
                  ort::kSkipRmsNorm, {"scale"}, 0.25F);
}

std::vector<Rule> SkipStandardNorms() {
  const Pattern layer_norm =
      Call(ops::kLayerNormalization,
           {Residual(), Row("scale"), OneOf({Row("shift"), Omitted()})});
  const Pattern rms_norm =
      Call(ops::kRMSNormalization, {Residual(), Row("scale")});
  constexpr char kRows[] = "a normalisation over the last axis";
  return {
      SkipNorm("runtime.skip-layer-norm",
               layer_norm.With("axis", Captured{"axis"}), ort::kSkipLayerNorm,
               {"scale", "shift"})
          .Where(kRows, NormalizesRows),
      SkipNorm("runtime.skip-rms-norm", rms_norm.With("axis", Captured{"axis"}),
               ort::kSkipRmsNorm, {"scale"})
          .Where(kRows, NormalizesRows)};
}

}  // namespace

std::vector<Rule> RuntimeRules(const FuseRuntimeOptions& options) {
  std::vector<Rule> rules = {
      BiasGelu("runtime.bias-gelu", "none", ort::kGelu, ort::kBiasGelu),
      BiasGelu("runtime.bias-fast-gelu", "tanh", ort::kFastGelu,
               ort::kFastGelu),
      ConvRelu(), SkipDoubledRmsNorm()};
  if (options.residual_norm) {
    for (Rule& rule : SkipStandardNorms()) rules.push_back(std::move(rule));
  }
  return rules;
}

Pass FuseRuntime(const FuseRuntimeOptions& options) {
  return ApplyRules(RuntimeRules(options), "fuse-runtime");
}

}  // namespace graphir
