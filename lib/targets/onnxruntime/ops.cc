// What is known of ONNX Runtime's own operators.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "lib/ops/dims.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

// These have no side effects. Other operators of the domain talk to other
// devices or write into their inputs.
constexpr std::string_view kPureOps =
    "BiasAdd BiasSplitGelu EmbedLayerNormalization FusedGemm GroupNorm";

// Nothing if the attribute is of another kind.
std::optional<int64_t> IntAttribute(const TypeContext& c, std::string_view name,
                                    int64_t fallback) {
  return c.node().attributes().GetOr(name, fallback);
}

// An operand of FusedMatMul as it is multiplied. `side` is "A" or "B".
Type Multiplied(const TypeContext& c, size_t index, const std::string& side) {
  const auto swaps = IntAttribute(c, "trans" + side, 0);
  const auto moves = IntAttribute(c, "transBatch" + side, 0);
  Dims dims = DimsOf(c.input(index));
  if (!swaps || !moves || (*moves != 0 && dims.size() < 3)) return {};
  if (dims.size() < 2) return c.input(index);
  if (*moves != 0) std::rotate(dims.begin(), dims.begin() + 1, dims.end() - 1);
  if (*swaps != 0) std::swap(dims[dims.size() - 2], dims.back());
  return Type::Tensor(c.input(index).element_type(), std::move(dims));
}

void InferFusedMatMul(TypeContext& c) {
  c.set_result(0, MatMulType(Multiplied(c, 0, "A"), Multiplied(c, 1, "B"),
                             c.input(0).element_type()));
}

// Input 2 is a scale, which has the type of the result.
void InferScaledMatMul(TypeContext& c) {
  c.set_result(0,
               MatMulType(c.input(0), c.input(1), c.input(2).element_type()));
}

void InferMatMulNBits(TypeContext& c) {
  const int64_t columns = IntAttribute(c, "N", -1).value_or(-1);
  const ElementType element = c.input(2).element_type();
  const Type weights =
      Type::Tensor(element, {Dim(), columns >= 0 ? columns : Dim()});
  c.set_result(0, MatMulType(c.input(0), weights, element));
}

void InferGatherBlockQuantized(TypeContext& c) {
  const ElementType element = c.input(2).element_type();
  const ElementType stored = c.input(0).element_type();
  const auto axis = IntAttribute(c, "gather_axis", 0);
  const int64_t bits = IntAttribute(c, "bits", 4).value_or(0);
  Dims dims = DimsOf(c.input(0));
  if (!axis || bits <= 0 || dims.empty() || stored == ElementType::kUnknown)
    return c.set_result(0, Type::UnrankedTensor(element));
  // Bytes hold several numbers each.
  if (stored == ElementType::kU8) dims.back() = dims.back() * (8 / bits);
  c.set_result(0, GatherType(Type::Tensor(stored, std::move(dims)), c.input(1),
                             *axis, element));
}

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
  table.Add("FusedMatMul", {Effect::kNone, InferFusedMatMul});
  table.Add("DynamicQuantizeMatMul MatMulIntegerToFloat",
            {Effect::kNone, InferScaledMatMul});
  table.Add("MatMulNBits", {Effect::kNone, InferMatMulNBits});
  table.Add("GatherBlockQuantized", {Effect::kNone, InferGatherBlockQuantized});
  table.AddTrait("FusedMatMul", Trait::kAppliesWeights);
  table.SetRole("GatherBlockQuantized", 1, Role::kIndices);
  table.AddTrait("Gelu QuickGelu", Trait::kElementwise);
  table.SetRole("MultiHeadAttention", 5, Role::kScores);
}

}  // namespace graphir::ort
