// What is known of ONNX Runtime's own operators.

#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

// These have no side effects. Other operators of the domain talk to other
// devices or write into their inputs.
constexpr std::string_view kPureOps =
    "BiasAdd BiasSplitGelu DynamicQuantizeMatMul EmbedLayerNormalization "
    "FusedGemm FusedMatMul GroupNorm MatMulIntegerToFloat MatMulNBits";

// The outputs between the result and the sum are statistics for training.
void InferSkipNorm(TypeContext& c) {
  c.set_result(0, c.input(0));
  c.set_result(3, c.input(0));
}

void InferFusedConv(TypeContext& c) {
  const ElementType element = c.input(0).element_type();
  const std::vector<Dim> dims = WindowDims(c);
  c.set_result(0, dims.empty() ? Type::UnrankedTensor(element)
                               : Type::Tensor(element, dims));
}

void InferMultiHeadAttention(TypeContext& c) {
  // Packed operands and caches that are written in place have other shapes.
  if (c.input(0).rank() == 3 && c.node().inputs().size() <= 8)
    InferAttention(c, "num_heads", "num_heads", 6);
}

}  // namespace

void AddOps(OpTable& table) {
  table.set_domain(kDomain);
  table.Add(kPureOps, {Effect::kNone});
  table.Add("BiasGelu FastGelu Gelu QuickGelu",
            {.effect = Effect::kNone,
             .infer_types = InferLikeInput,
             .inputs_share_element_type = true});
  table.Add("SkipLayerNormalization SkipSimplifiedLayerNormalization",
            {.effect = Effect::kNone,
             .infer_types = InferSkipNorm,
             .droppable_outputs = {1, 2, 3}});
  table.Add("FusedConv", {Effect::kNone, InferFusedConv});
  table.Add("MultiHeadAttention", {Effect::kNone, InferMultiHeadAttention});
  table.Add("RotaryEmbedding", {Effect::kNone, InferLikeInput});
  table.AddTrait("Gelu QuickGelu", Trait::kElementwise);
  table.SetRole("MultiHeadAttention", 5, Role::kScores);
}

}  // namespace graphir::ort
