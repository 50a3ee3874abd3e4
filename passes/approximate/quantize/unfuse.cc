#include "passes/approximate/quantize/unfuse.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/dense_view.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/passes/legalize.h"
#include "graphir/support/status.h"
#include "graphir/targets/onnxruntime.h"

namespace graphir::approximate {
namespace {

constexpr size_t kNumProjections = 3;  // Their bias follows them.
constexpr size_t kMask = 5;
constexpr int64_t kSoftmaxAxisOpset = 13;

bool IsProjected(const Value* value) {
  const auto dense =
      value && value->producer() ? ViewDense(*value->producer()) : std::nullopt;
  return dense && !dense->bias && ViewConstant(*dense->weights) &&
         value->has_one_use();
}

bool HasProjectedBias(const Node& gelu) {
  return (Applies(gelu, ort::kBiasGelu) || Applies(gelu, ort::kFastGelu)) &&
         gelu.input(1) && IsProjected(gelu.input(0));
}

NodeSpec WithBiasesFirst(Emitter& emit, const Node& attention) {
  NodeSpec spec = SpecOf(attention);
  if (!attention.input(kNumProjections)) return spec;
  const Tensor all =
      KnownData(std::exchange(spec.inputs[kNumProjections], nullptr), "bias");
  const int64_t element_bytes = BitWidth(all.element_type()) / 8;
  std::string_view rest = all.bytes();
  for (Value*& input : std::span(spec.inputs).first(kNumProjections)) {
    RequireWellFormed(input && RankOf(input) == 3);
    const int64_t width = DimOf(input, 2).size();
    RequireWellFormed(width > 0 && width <= std::ssize(rest) / element_bytes);
    const Buffer own =
        all.buffer().Slice(rest.substr(0, width * element_bytes));
    rest.remove_prefix(own.bytes().size());
    Value* bias =
        emit.Constant(*Tensor::FromBytes(all.element_type(), {width}, own));
    if (!IsConstantOf(bias, 0)) input = emit.Call(ops::kAdd, {input, bias});
  }
  return spec;
}

// With no past, no padding mask and no causal one.
bool OnlyAddsMask(const Node& attention) {
  const auto is_sequence = [](const Value* x) {
    return x && ElementOf(x) == ElementType::kF32 && x->type().rank() == 3 &&
           x->type().dims()[2].size() > 0;
  };
  const auto is_understood = [](const NamedAttribute& each) {
    return each.name == "num_heads" || each.name == "scale";
  };
  return attention.inputs().size() == kMask + 1 && attention.input(kMask) &&
         !attention.input(kMask - 1) && attention.outputs().size() == 1 &&
         std::ranges::all_of(attention.inputs().first(kNumProjections),
                             is_sequence) &&
         std::ranges::all_of(attention.attributes(), is_understood);
}

Value* AttentionFormula(Emitter& emit, const NodeSpec& spec) {
  const int64_t heads =
      spec.attributes.GetOr<int64_t>("num_heads", 0).value_or(0);
  const auto width = [&](size_t index) {
    return DimOf(spec.inputs[index], 2).size();
  };
  RequireWellFormed(heads > 0 && width(0) % heads == 0 &&
                    width(1) == width(0) && width(2) % heads == 0);
  const auto by_head = [&](size_t index, const Ints& order) {
    return emit.Transpose(
        emit.Call(ops::kReshape,
                  {spec.inputs[index],
                   emit.List({0, 0, heads, width(index) / heads})}),
        order);
  };
  const double given = spec.attributes.GetOr<float>("scale", 0).value_or(0);
  const double scale = given != 0 ? given
                                  : std::sqrt(static_cast<double>(heads) /
                                              static_cast<double>(width(0)));
  Value* scores = emit.Call(
      ops::kMatMul, {by_head(0, {0, 2, 1, 3}), by_head(1, {0, 2, 3, 1})});
  scores = emit.Call(
      ops::kAdd, {emit.Call(ops::kMul, {scores, scale}), spec.inputs[kMask]});
  Value* mixed = emit.Call(ops::kMatMul,
                           {emit.Call(ops::kSoftmax, {scores}, {{"axis", 3}}),
                            by_head(2, {0, 2, 1, 3})});
  return emit.Call(ops::kReshape, {emit.Transpose(mixed, {0, 2, 1, 3}),
                                   emit.List({0, 0, width(2)})});
}

Pass::Result UnfuseAttention(Node& node, PassContext& context) {
  if (!Applies(node, ort::kMultiHeadAttention) ||
      node.inputs().size() <= kNumProjections ||
      std::ranges::none_of(node.inputs().first(kNumProjections), IsProjected))
    return false;
  const bool spells_out = context.target().name == "onnxruntime" &&
                          node.graph().opset() >= kSoftmaxAxisOpset &&
                          OnlyAddsMask(node);
  if (!spells_out && !node.input(kNumProjections)) return false;
  Rewrite rewrite(context, node, "quantize.attention");
  rewrite.Write([&](Emitter& emit) {
    const NodeSpec spec = WithBiasesFirst(emit, node);
    const Values results =
        spells_out ? Values{AttentionFormula(emit, spec)} : emit.Emit(spec);
    for (size_t i = 0; i < results.size(); ++i)
      rewrite.Replace(node.output(i), results[i]);
  });
  return rewrite.Commit();
}

}  // namespace

Pass::Result UnfuseForIntegers(PassContext& context, bool convolutions) {
  const auto is_fused = [convolutions](const Node& node) {
    return HasProjectedBias(node) ||
           (convolutions && Applies(node, ort::kFusedConv));
  };
  GRAPHIR_ASSIGN_OR_RETURN(
      const bool released,
      Pass::OnEachNode("", UnfuseAttention).Quiet().Run(context));
  bool has_any = false;
  ForEachNode(context.module(),
              [&](const Node& node) { has_any |= is_fused(node); });
  if (!has_any) return released;
  Target target = context.target();
  target.legal = {};
  target.has_fallback = true;
  target.limits = [is_fused](const Node& node) {
    return is_fused(node) ? absl::UnimplementedError("needs to be taken apart")
                          : absl::OkStatus();
  };
  GRAPHIR_ASSIGN_OR_RETURN(const bool changed,
                           Legalize().ForTarget(target).Quiet().Run(context));
  return released || changed;
}

}  // namespace graphir::approximate
