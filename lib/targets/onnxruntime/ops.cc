// What is known of ONNX Runtime's own operators.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "lib/ops/dims.h"
#include "lib/ops/operation_rules.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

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

// The last axis of a tensor of this rank; else unknown.
Dim WidthOf(const Type& type, size_t rank) {
  return type.rank() == rank ? type.dims().back() : Dim();
}

// Unknown unless the attribute is a positive number.
Dim CountOf(const TypeContext& c, std::string_view attribute) {
  const int64_t count = IntAttribute(c, attribute, 0).value_or(0);
  return count > 0 ? count : Dim();
}

// The batch and the length of an input of this rank; else unknown.
std::pair<Dim, Dim> TokensOf(const Type& type, size_t rank) {
  if (type.rank() != rank) return {};
  return {type.dims()[0], type.dims()[1]};
}

void InferGroupQueryAttention(TypeContext& c) {
  const auto [batch, length] = TokensOf(c.input(0), 3);
  const Dim heads = CountOf(c, "num_heads");
  const Dim kv_heads = CountOf(c, "kv_num_heads");
  const Dim channels = FloorDiv(
      WidthOf(c.input(0), 3), c.node().input(1) ? heads : heads + 2 * kv_heads);
  const ElementType element = c.input(0).element_type();
  c.set_result(0, Type::Tensor(element, {batch, length, heads * channels}));
  // A cache may grow or have room to spare, and may be quantised.
  const bool is_plain = c.node().attributes().GetOr<std::string>(
                            "k_quant_type", "NONE") == "NONE";
  for (const size_t i : {1, 2}) {
    const bool has_past = c.node().input(i + 2) != nullptr;
    if (!has_past && !is_plain) continue;
    c.set_result(
        i, Type::Tensor(has_past ? c.input(i + 2).element_type() : element,
                        {batch, kv_heads, Dim(), is_plain ? channels : Dim()}));
  }
}

// For Attention and QAttention. Input `like` has the type of the results.
void InferSelfAttention(TypeContext& c, size_t like, size_t past) {
  const ElementType element = c.input(like).element_type();
  const auto [batch, length] = TokensOf(c.input(0), 3);
  Dim width = FloorDiv(WidthOf(c.input(1), 2), 3);
  if (const Attribute* given = c.node().attributes().Find("qkv_hidden_sizes")) {
    const auto* widths = given->get_if<Ints>();
    width = widths && widths->size() == 3 ? widths->back() : Dim();
  }
  c.set_result(0, Type::Tensor(element, {batch, length, width}));
  Dim total = length;
  if (c.node().input(past)) {
    const bool grows = c.input(past).rank() == 5 &&
                       IntAttribute(c, "past_present_share_buffer", 0) == 0;
    total = grows ? c.input(past).dims()[3] + length : Dim();
  }
  const Dim heads = CountOf(c, "num_heads");
  c.set_result(1, Type::Tensor(element, {2, batch, heads, total,
                                         FloorDiv(width, heads)}));
}

void InferEmbedLayerNorm(TypeContext& c) {
  const auto [batch, length] = TokensOf(c.input(0), 2);
  const Type result = Type::Tensor(c.input(2).element_type(),
                                   {batch, length, WidthOf(c.input(2), 2)});
  c.set_result(0, result);
  c.set_result(1, Type::Tensor(ElementType::kI32, {batch}));
  c.set_result(2, result);
}

// For a Gemm of the first input and input `right`.
void InferGemmOf(TypeContext& c, size_t right, ElementType element) {
  const auto size = [&](size_t input, std::string_view flag, size_t axis) {
    const auto swaps = IntAttribute(c, flag, 0);
    if (!swaps || c.input(input).rank() != 2) return Dim();
    return c.input(input).dims()[*swaps != 0 ? 1 - axis : axis];
  };
  c.set_result(0, Type::Tensor(element, {size(0, "transA", 0),
                                         size(right, "transB", 1)}));
}

void InferQGemm(TypeContext& c) {
  InferGemmOf(
      c, 3, c.node().input(8) ? c.input(8).element_type() : ElementType::kF32);
}

void InferQLinearBinary(TypeContext& c) {
  const ElementType element = c.input(0).element_type();
  c.set_result(0, c.input(0).rank() && c.input(3).rank()
                      ? Type::Tensor(element, BroadcastDims(c.input(0).dims(),
                                                            c.input(3).dims()))
                      : Type::UnrankedTensor(element));
}

// From input 2 on, each part comes with a scale and a zero point.
void InferQLinearConcat(TypeContext& c) {
  const ElementType element = c.input(1).element_type();
  const auto* given = c.node().attributes().Get<int64_t>("axis");
  const auto axis = given ? NormalizeAxis(*given, c.input(2)) : std::nullopt;
  if (!axis) return c.set_result(0, Type::UnrankedTensor(element));
  Dims dims = DimsOf(c.input(2));
  for (size_t i = 5; i < c.node().inputs().size(); i += 3) {
    const Type& part = c.input(i);
    dims[*axis] =
        part.rank() == dims.size() ? dims[*axis] + part.dims()[*axis] : Dim();
  }
  c.set_result(0, Type::Tensor(element, std::move(dims)));
}

// Each spatial axis gets `size`.
void InferQLinearPool(TypeContext& c, Dim size) {
  const ElementType element = c.input(0).element_type();
  const auto is_last = IntAttribute(c, "channels_last", 0);
  Dims dims = DimsOf(c.input(0));
  if (!is_last || dims.size() < 3)
    return c.set_result(0, Type::UnrankedTensor(element));
  std::fill_n(dims.begin() + (*is_last != 0 ? 1 : 2), dims.size() - 2, size);
  c.set_result(0, Type::Tensor(element, std::move(dims)));
}

// The sizes of the first input, in the element type of the second.
void InferScaled(TypeContext& c) {
  c.set_result(0, c.input(0).WithElementType(c.input(1).element_type()));
}

void InferQuantize(TypeContext& c) {
  c.set_result(0, c.input(0).WithElementType(c.node().input(2)
                                                 ? c.input(2).element_type()
                                                 : ElementType::kU8));
}

// None of these is listed unless it is free of side effects. Other operators of
// the domain talk to other devices or write into their inputs.
void AddFloatOps(OpTable& table) {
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
  table.Add("FusedGemm", {Effect::kNone, [](TypeContext& c) {
                            InferGemmOf(c, 1, c.input(0).element_type());
                          }});
  table.Add("Attention", {Effect::kNone,
                          [](TypeContext& c) { InferSelfAttention(c, 0, 4); }});
  table.Add("GroupQueryAttention", {Effect::kNone, InferGroupQueryAttention});
  table.Add("EmbedLayerNormalization", {Effect::kNone, InferEmbedLayerNorm});
  table.Add("BiasAdd BiasSplitGelu GroupNorm", {Effect::kNone});
  table.AddTrait("FusedMatMul", Trait::kAppliesWeights);
  table.AddTrait("Gelu QuickGelu", Trait::kElementwise);
  table.SetRole("Attention MultiHeadAttention", 5, Role::kScores);
  table.SetRole("GroupQueryAttention", 10, Role::kScores);
}

void AddQuantizedOps(OpTable& table) {
  const auto add = [&](std::string_view names, const TypeRule& rule) {
    table.Add(names, {Effect::kNone, rule});
  };
  add("DequantizeLinear", InferScaled);
  add("DynamicQuantizeMatMul MatMulIntegerToFloat", InferScaledMatMul);
  add("GatherBlockQuantized", InferGatherBlockQuantized);
  add("MatMulNBits", InferMatMulNBits);
  add("QAttention", [](TypeContext& c) { InferSelfAttention(c, 2, 8); });
  add("QGemm", InferQGemm);
  add("QLinearAdd QLinearMul", InferQLinearBinary);
  add("QLinearAveragePool", [](TypeContext& c) { InferQLinearPool(c, Dim()); });
  add("QLinearConcat", InferQLinearConcat);
  add("QLinearGlobalAveragePool",
      [](TypeContext& c) { InferQLinearPool(c, 1); });
  add("QLinearLeakyRelu QLinearSigmoid QLinearSoftmax", InferLikeInput);
  add("QuantizeLinear", InferQuantize);
  table.SetRole("GatherBlockQuantized", 1, Role::kIndices);
}

void AddCosts(OpTable& table) {
  // Each element of the first operand meets one weight of each column.
  table.SetOperationRule(
      "DynamicQuantizeMatMul FusedGemm FusedMatMul MatMulIntegerToFloat "
      "MatMulNBits QGemm",
      [](const Node& node) {
        return 2 * operations::PerOperand(node) *
               operations::SizeOf(node.output(0), -1);
      });
  table.SetOperationRule("FusedConv", operations::Gathering(1, 0));
  table.SetOperationRule("MultiHeadAttention", operations::Attending(6));
  table.SetOperationRule(
      "BiasGelu FastGelu QLinearAdd QLinearLeakyRelu QLinearMul QLinearSigmoid "
      "RotaryEmbedding SkipLayerNormalization SkipSimplifiedLayerNormalization",
      operations::PerResult);
}

}  // namespace

void AddOps(OpTable& table) {
  // The runtime has put this one in the standard domain.
  table.set_domain("");
  table.Add("SimplifiedLayerNormalization", {Effect::kNone, InferScaled});
  table.set_domain(kDomain);
  AddFloatOps(table);
  AddQuantizedOps(table);
  AddCosts(table);
}

}  // namespace graphir::ort
