#include "passes/approximate/quantize/unfuse.h"

#include <algorithm>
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

Values AddBiasesFirst(Emitter& emit, const Node& attention) {
  NodeSpec spec = SpecOf(attention);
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
  return emit.Emit(std::move(spec));
}

Pass::Result ReleaseBiases(Node& node, PassContext& context) {
  if (!Applies(node, ort::kMultiHeadAttention) ||
      !node.input(kNumProjections) ||
      std::ranges::none_of(node.inputs().first(kNumProjections), IsProjected))
    return false;
  Rewrite rewrite(context, node, "quantize.biases");
  rewrite.Write([&](Emitter& emit) {
    const Values results = AddBiasesFirst(emit, node);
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
      Pass::OnEachNode("", ReleaseBiases).Quiet().Run(context));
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
