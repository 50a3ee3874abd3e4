// Writes Attention within what kernels accept.

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "graphir/support/advice.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

using enum ElementType;

constexpr int64_t kAttentionOpset = 23;
constexpr int64_t kExpandOpset = 8;

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue };

// The attributes that MultiHeadAttention has or can do without, and those whose
// values Obstacle checks.
bool IsUnderstood(const NamedAttribute& attribute) {
  constexpr std::string_view kNames[] = {"is_causal",   "kv_num_heads",
                                         "q_num_heads", "scale",
                                         "softcap",     "softmax_precision"};
  return std::ranges::count(kNames, attribute.name) > 0;
}

// Writes one Attention, whose operands all have rank 3, or all rank 4.
class AttentionWriter {
 public:
  AttentionWriter(Emitter& emit, NodeSpec spec)
      : emit_(emit), spec_(std::move(spec)) {}

  bool IsWellFormed() const {
    const auto has_rank = [&](Input i) {
      return input(i) && input(i)->type().rank() == (is_by_head() ? 4 : 3);
    };
    const auto is_past = [&](Input i) {
      return input(i) && input(i)->type().rank() == 4;
    };
    return has_rank(kQuery) && has_rank(kKey) && has_rank(kValue) &&
           (!input(kMask) || input(kMask)->type().rank().value_or(5) <= 4) &&
           ((is_past(kPastKey) && is_past(kPastValue)) ||
            (!input(kPastKey) && !input(kPastValue)));
  }

  ElementType element() const { return ElementOf(input(kQuery)); }
  bool is_grouped() const { return Heads(kKey) != Heads(kQuery); }

  // What keeps it from being a MultiHeadAttention, if anything does.
  std::optional<std::string_view> Obstacle() const {
    if (ElementOf(input(kValue)) != element())
      return "queries and values of one type";
    if (Heads(kQuery) <= 0 || Heads(kKey) <= 0 || Width(kQuery) <= 0 ||
        Width(kKey) <= 0 || Width(kValue) <= 0 ||
        Heads(kQuery) % Heads(kKey) != 0)
      return "heads of a fixed number and size";
    if (input(kMask) && ElementOf(input(kMask)) != element())
      return "a mask that is added";
    const bool is_plain =
        std::ranges::all_of(spec_.attributes, IsUnderstood) &&
        spec_.inputs.size() <= kPastValue + 1 &&
        spec_.num_outputs == (input(kPastKey) ? 3 : 1) &&
        spec_.attributes.GetOr<int64_t>("is_causal", 0) == 0 &&
        spec_.attributes.GetOr<float>("softcap", 0) == 0.0F &&
        spec_.attributes.GetOr<float>("scale", 1) > 0.0F;
    if (!is_plain) return "no options but a mask, a scale and a past";
    return std::nullopt;
  }

  bool masks_one_query_without_past() const {
    return input(kMask) && !input(kPastKey) &&
           input(kQuery)->type().dims()[position_axis()] == 1;
  }

  Values EmitStandard() {
    // See DeclareAttentionWidths. In a function, ONNX ignores declarations.
    const Dim width = input(kValue)->type().dims().back();
    Require(is_by_head() || width.is_static(),
            "needs values of a fixed width, or of rank 4");
    if (!is_by_head() && emit_.builder().graph().function()) {
      spec_.inputs[kValue] = emit_.Call(
          ops::kReshape, {input(kValue), emit_.List({0, 0, width.size()})});
    }
    if (input(kMask)) spec_.inputs[kMask] = FullMask();
    return emit_.Emit(std::move(spec_));
  }

  // ONNX Runtime runs a float16 formula in float32, but its Attention rounds
  // each score to float16, whatever softmax_precision says. At a score of 800
  // that moves a weight by a quarter.
  Values EmitStandardInFloat32() {
    // A past would be converted on its way in and again on its way out, which
    // takes longer than a Concat.
    const bool appends = input(kPastKey) && !Obstacle();
    NodeSpec wide = spec_;
    Values presents;
    if (appends) {
      presents = {Present(kKey), Present(kValue)};
      wide.inputs = {SplitHeads(kQuery), presents[0], presents[1]};
      if (input(kMask)) wide.inputs.push_back(input(kMask));
      wide.attributes.Erase("q_num_heads");
      wide.attributes.Erase("kv_num_heads");
      wide.num_outputs = 1;
    }
    for (Value*& operand : wide.inputs) {
      if (operand && ElementOf(operand) == kF16)
        operand = emit_.Cast(operand, kF32);
    }
    Values results = AttentionWriter(emit_, std::move(wide)).EmitStandard();
    // The third result is the present values, which have a type of their own.
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] =
          emit_.Cast(results[i], ElementOf(input(i == 2 ? kValue : kQuery)));
    }
    if (appends && !is_by_head())
      results[0] = MergeHeads(results[0], Heads(kQuery) * Width(kValue));
    results.insert(results.end(), presents.begin(), presents.end());
    return results;
  }

  Values EmitMultiHead() {
    NodeSpec call = {kMultiHeadAttention,
                     {MergeHeads(kQuery), input(kKey), input(kValue), nullptr,
                      nullptr, input(kMask) ? FullMask() : nullptr},
                     {{"num_heads", Heads(kQuery)}}};
    if (const Attribute* scale = spec_.attributes.Find("scale"))
      call.attributes.Set("scale", *scale);
    Values results = {nullptr};
    // The kernel takes a past, and keys and values by head, only if all heads
    // have as many channels.
    const bool has_equal_widths = Width(kKey) == Width(kValue);
    // It computes in float32. A float16 past would be converted on its way in
    // and again on its way out, which takes longer than a Concat.
    const bool takes_past = has_equal_widths && element() == kF32;
    for (const Input i : {kKey, kValue}) {
      Value*& operand = call.inputs[i];
      if (input(kPastKey) && !takes_past) {
        operand = Present(i);
        results.push_back(operand);
      } else if (input(kPastKey)) {
        operand = MergeHeads(i);
      }
      if (operand->type().rank() == 4 && !has_equal_widths)
        operand = MergeHeads(operand, Heads(kQuery) * Width(i));
    }
    if (input(kPastKey) && results.size() == 1) {
      call.inputs.insert(call.inputs.end(),
                         {input(kPastKey), input(kPastValue)});
      call.num_outputs = 3;
    }
    while (!call.inputs.back()) call.inputs.pop_back();
    const Values outputs = emit_.Emit(std::move(call));
    results.insert(results.end(), outputs.begin() + 1, outputs.end());
    results[0] = is_by_head()
                     ? SplitHeads(outputs[0], Heads(kQuery), Width(kValue))
                     : outputs[0];
    return results;
  }

 private:
  Value* input(Input i) const {
    return i < spec_.inputs.size() ? spec_.inputs[i] : nullptr;
  }
  bool is_by_head() const { return input(kQuery)->type().rank() == 4; }
  int64_t position_axis() const { return is_by_head() ? 2 : 1; }

  // These two are not positive if they are not known.
  int64_t Heads(Input i) const {
    if (is_by_head()) return input(i)->type().dims()[1].size();
    return spec_.attributes
        .GetOr<int64_t>(i == kQuery ? "q_num_heads" : "kv_num_heads", 0)
        .value_or(0);
  }
  int64_t Width(Input i) const {
    const int64_t last = input(i)->type().dims().back().size();
    return is_by_head() ? last : last / std::max<int64_t>(Heads(i), 1);
  }

  // ONNX Runtime's kernels broadcast a mask along its batch and its heads only.
  // Given one row for all queries, Attention of 1.24 reads past its end.
  Value* FullMask() const {
    Value* mask = emit_.Unsqueeze(input(kMask), Iota(4 - RankOf(input(kMask))));
    const std::span<const Dim> dims = mask->type().dims();
    const auto length = [&](Input i) {
      return input(i)->type().dims()[position_axis()];
    };
    const Dim past = input(kPastKey) ? input(kPastKey)->type().dims()[2] : 0;
    const bool lacks_keys =
        dims[3].size() <= 1 && dims[3] != past + length(kKey);
    if (dims[2] == length(kQuery) && !lacks_keys) return mask;
    Size keys = lacks_keys ? emit_.SizeOf(input(kKey), position_axis()) : 1;
    if (lacks_keys && input(kPastKey))
      keys = emit_.SizeOf(input(kPastKey), 2) + keys;
    const Size queries = emit_.SizeOf(input(kQuery), position_axis());
    return emit_.Call(ops::kExpand, {mask, emit_.List({queries, keys})});
  }

  // The keys or the values, after their past.
  Value* Present(Input i) const {
    return emit_.Concat(
        {input(i == kKey ? kPastKey : kPastValue), SplitHeads(i)}, 2);
  }

  // Between [batch, head, position, channel] and [batch, position, width].
  Value* MergeHeads(Input i) const {
    return is_by_head() ? MergeHeads(input(i), Heads(i) * Width(i)) : input(i);
  }
  Value* MergeHeads(Value* x, int64_t width) const {
    return emit_.Call(ops::kReshape, {SwapHeads(x), emit_.List({0, 0, width})});
  }
  Value* SplitHeads(Input i) const {
    return is_by_head() ? input(i) : SplitHeads(input(i), Heads(i), Width(i));
  }
  Value* SplitHeads(Value* x, int64_t heads, int64_t width) const {
    return SwapHeads(
        emit_.Call(ops::kReshape, {x, emit_.List({0, 0, heads, width})}));
  }
  Value* SwapHeads(Value* x) const { return emit_.Transpose(x, {0, 2, 1, 3}); }

  Emitter& emit_;
  NodeSpec spec_;
};

Values LowerAttention(Provider provider, Emitter& emit, NodeSpec spec) {
  Require(provider != Provider::kWebGpu,
          "needs MultiHeadAttention, which is wrong on WebGPU from 32 queries");
  const bool has_standard = emit.opset() >= kAttentionOpset;
  if (!has_standard && provider == Provider::kAny)
    Refuse(NeedsOpsetOrRuntime(kAttentionOpset));
  AttentionWriter attention(emit, std::move(spec));
  Require(attention.IsWellFormed(),
          "needs queries, keys and values of rank 3 or 4");
  const bool is_half = attention.element() == kF16;
  if (provider == Provider::kAny)
    return is_half ? attention.EmitStandardInFloat32()
                   : attention.EmitStandard();
  Require(is_half || attention.element() == kF32, "needs a kernel for ",
          ToString(attention.element()), ", which ONNX Runtime lacks");
  // In float32 the standard kernel is the faster. In float16 it would need
  // Casts, which MultiHeadAttention does not.
  if (has_standard && !is_half) return attention.EmitStandard();
  const std::string advice = advice::RaiseOpset(kAttentionOpset);
  if (const std::optional<std::string_view> obstacle = attention.Obstacle())
    Refuse("needs ", *obstacle,
           is_half ? " in float16" : ", or else " + advice);
  // MultiHeadAttention has no groups: each head would need a copy of its keys.
  if (attention.is_grouped()) {
    Require(has_standard,
            "would be slower as MultiHeadAttention, with its grouped keys and "
            "values repeated: ",
            advice);
    return attention.EmitStandardInFloat32();
  }
  Require(!is_half || !attention.masks_one_query_without_past(),
          "would be slower fused, with one masked query in float16");
  emit.RequireOpset(kExpandOpset);
  return attention.EmitMultiHead();
}

}  // namespace

Lowering AttentionLowering(Provider provider) {
  return EmitWith(std::bind_front(LowerAttention, provider));
}

}  // namespace graphir::ort
