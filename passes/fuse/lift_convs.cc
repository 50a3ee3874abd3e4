#include "graphir/passes/lift_convs.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pattern/rule.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

constexpr int64_t kHeightAxis = 2;

// Otherwise the runtime pads the channels, which costs more than it gains. A
// filter of one tap is a matrix product either way.
bool FillsBlocks(const MatchResult& match) {
  constexpr int64_t kBlock = 16;
  const Node& conv = *match.roots().front()->producer();
  const int64_t groups =
      conv.attributes().GetOr<int64_t>("group", 1).value_or(0);
  const auto filter = match.value("w")->type().dims();
  const int64_t outputs = filter[0].size();
  const int64_t inputs = filter[1].size();
  if (groups <= 0 || outputs <= 0 || filter[2].size() <= 1) return false;
  if (inputs == 1 && outputs == groups) return groups % kBlock == 0;
  return inputs % kBlock == 0 && outputs / groups % kBlock == 0;
}

Attributes WithHeight(Attributes attributes) {
  for (const std::string_view name : {"dilations", "kernel_shape", "strides"}) {
    if (const auto* given = attributes.Get<Ints>(name)) {
      RequireWellFormed(given->size() == 1);
      attributes.Set(name, Ints{1, given->front()});
    }
  }
  if (const auto* pads = attributes.Get<Ints>("pads")) {
    RequireWellFormed(pads->size() == 2);
    attributes.Set("pads", Ints{0, pads->front(), 0, pads->back()});
  }
  return attributes;
}

Value* WriteLifted(const MatchResult& match, Emitter& emit) {
  NodeSpec spec = SpecOf(*match.roots().front()->producer());
  const std::optional<Tensor> filter = ViewConstant(*match.value("w"));
  if (!filter) Refuse("needs constant weights");
  Ints dims = filter->dims();
  dims.insert(dims.begin() + kHeightAxis, 1);
  spec.inputs[0] = emit.Unsqueeze(spec.inputs[0], {kHeightAxis});
  spec.inputs[1] = emit.Constant(
      filter->Reshaped(std::move(dims)).WithNotes(filter->notes()));
  return emit.Squeeze(
      emit.Call(ops::kConv, spec.inputs, WithHeight(spec.attributes)),
      {kHeightAxis});
}

Rule LiftConv() {
  const Pattern x = Input("x", IsOneOf({ElementType::kF32}) && HasRank(3));
  // A shared filter would be stored twice.
  const Pattern w = Input("w", IsConstant() && HasRank(3) && HasOneUse());
  const Pattern bias = OrOmitted(Input("bias", IsConstant()));
  return Rule("conv.lift")
      .Match(Call(ops::kConv, {x, w, bias}).WithAnyOtherAttributes())
      .Where("several taps, and channels in multiples of 16", FillsBlocks)
      .EmitWith(WriteLifted)
      .Subject("1-D Conv");
}

// The runtime applies these within a Conv, unless a Squeeze comes between.
Rule LiftActivation() {
  const Operators activation = {
      "activation",
      {ops::kRelu, ops::kSigmoid, ops::kTanh, ops::kClip, Op("HardSigmoid"),
       Op("LeakyRelu")}};
  const Guard is_conv = {"the result of a Conv", [](const Value& value) {
                           return value.producer() &&
                                  Applies(*value.producer(), ops::kConv);
                         }};
  const Pattern image = Input("image", is_conv && HasOneUse());
  const Pattern least = OrOmitted(Input("least", IsConstant()));
  const Pattern most = OrOmitted(Input("most", IsConstant()));
  const auto activated = [&](const Pattern& x) {
    return Call(activation, {x, least, most});
  };
  const auto squeezed = [](const Pattern& x) {
    return Call(Operators{"squeeze", {ops::kSqueeze}}, {x, Variadic("axes")});
  };
  return Rule("conv.lift-activation")
      .Match(activated(squeezed(image).Where(HasOneUse())))
      .Replace(squeezed(activated(image)))
      .Subject("activation of a 1-D Conv");
}

}  // namespace

Pass LiftConvs() {
  return ApplyRules({LiftConv(), LiftActivation()}, "lift-convs");
}

}  // namespace graphir
