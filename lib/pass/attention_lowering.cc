#include "lib/pass/attention_lowering.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using Emitted = absl::StatusOr<std::vector<Value*>>;
using Ints = std::vector<int64_t>;
using enum ElementType;

constexpr int64_t kAttentionOpset = 23;
constexpr int64_t kAxesInputOpset = 13;
constexpr int64_t kExpandOpset = 8;

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue };

// Those that MultiHeadAttention has, can do without, or is checked not to need.
bool IsUnderstood(const NamedAttribute& attribute) {
  constexpr std::string_view kNames[] = {"is_causal",   "kv_num_heads",
                                         "q_num_heads", "scale",
                                         "softcap",     "softmax_precision"};
  return std::ranges::count(kNames, attribute.name) > 0;
}

// A request for Attention whose operands all have rank 3, or all rank 4.
class Request {
 public:
  Request(const Builder& builder, NodeSpec spec)
      : builder_(builder), spec_(std::move(spec)) {}

  bool IsWellFormed() const {
    const auto has_rank = [&](Input i) {
      return input(i) && input(i)->type().rank() == (is_by_head() ? 4 : 3);
    };
    const auto is_past = [&](Input i) {
      return input(i) && input(i)->type().rank() == 4;
    };
    return input(kQuery) && has_rank(kQuery) && has_rank(kKey) &&
           has_rank(kValue) &&
           (!input(kMask) || input(kMask)->type().rank().value_or(5) <= 4) &&
           ((is_past(kPastKey) && is_past(kPastValue)) ||
            (!input(kPastKey) && !input(kPastValue)));
  }

  ElementType element() const { return input(kQuery)->type().element_type(); }
  bool is_grouped() const { return Heads(kKey) != Heads(kQuery); }

  // What keeps it from being a MultiHeadAttention, if anything does.
  std::optional<std::string_view> Obstacle() const {
    if (input(kValue)->type().element_type() != element())
      return "queries and values of one type";
    if (Heads(kQuery) <= 0 || Heads(kKey) <= 0 || Width(kQuery) <= 0 ||
        Width(kKey) <= 0 || Width(kValue) <= 0 ||
        Heads(kQuery) % Heads(kKey) != 0)
      return "heads of a fixed number and size";
    if (input(kMask) && input(kMask)->type().element_type() != element())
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

  Emitted EmitStandard() {
    // See DeclareAttentionWidths. In a function, ONNX ignores declarations.
    const Dim width = input(kValue)->type().dims().back();
    if (!is_by_head() && !width.is_static())
      return Invalid("needs values of a fixed width, or of rank 4");
    if (!is_by_head() && builder_.graph().function()) {
      spec_.inputs[kValue] =
          Call(ops::kReshape, {input(kValue), List({0, 0, width.size()})});
    }
    if (input(kMask)) spec_.inputs[kMask] = FullMask();
    return EmitAsIs(builder_, std::move(spec_));
  }

  // ONNX Runtime runs a float16 formula in float32, but its Attention rounds
  // each score to float16, whatever softmax_precision says. At a score of 800
  // that moves a weight by a quarter.
  Emitted EmitStandardInFloat32() {
    // A past would be converted on its way in and again on its way out, which
    // takes longer than a Concat.
    const bool appends = input(kPastKey) && !Obstacle();
    NodeSpec wide = spec_;
    std::vector<Value*> presents;
    if (appends) {
      presents = {Present(kKey), Present(kValue)};
      wide.inputs = {ByHead(kQuery), presents[0], presents[1]};
      if (input(kMask)) wide.inputs.push_back(input(kMask));
      wide.attributes.Erase("q_num_heads");
      wide.attributes.Erase("kv_num_heads");
      wide.num_outputs = 1;
    }
    for (Value*& operand : wide.inputs) {
      if (operand && operand->type().element_type() == kF16)
        operand = Cast(operand, kF32);
    }
    GRAPHIR_ASSIGN_OR_RETURN(std::vector<Value*> results,
                             Request(builder_, std::move(wide)).EmitStandard());
    InferTypes(*results.front()->producer());
    // The third result is the present values, which have a type of their own.
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = Cast(results[i],
                        input(i == 2 ? kValue : kQuery)->type().element_type());
    }
    if (appends && !is_by_head())
      results[0] = Merged(results[0], Heads(kQuery) * Width(kValue));
    results.insert(results.end(), presents.begin(), presents.end());
    return results;
  }

  Emitted EmitMultiHead() {
    NodeSpec call = {kMultiHeadAttention,
                     {Merged(kQuery), input(kKey), input(kValue), nullptr,
                      nullptr, input(kMask) ? FullMask() : nullptr},
                     {{"num_heads", Heads(kQuery)}}};
    if (const Attribute* scale = spec_.attributes.Find("scale"))
      call.attributes.Set("scale", *scale);
    std::vector<Value*> results = {nullptr};
    // The kernel takes a past, and keys and values by head, only if all heads
    // have as many channels.
    const bool is_even = Width(kKey) == Width(kValue);
    // It computes in float32. A float16 past would be converted on its way in
    // and again on its way out, which takes longer than a Concat.
    const bool takes_past = is_even && element() == kF32;
    for (const Input i : {kKey, kValue}) {
      Value*& operand = call.inputs[i];
      if (input(kPastKey) && !takes_past) {
        operand = Present(i);
        results.push_back(operand);
      } else if (input(kPastKey)) {
        operand = Merged(i);
      }
      if (operand->type().rank() == 4 && !is_even)
        operand = Merged(operand, Heads(kQuery) * Width(i));
    }
    if (input(kPastKey) && results.size() == 1) {
      call.inputs.insert(call.inputs.end(),
                         {input(kPastKey), input(kPastValue)});
      call.num_outputs = 3;
    }
    while (!call.inputs.back()) call.inputs.pop_back();
    const auto outputs = builder_.Create(std::move(call)).outputs();
    results.insert(results.end(), outputs.begin() + 1, outputs.end());
    results[0] = is_by_head() ? ByHead(outputs[0], Heads(kQuery), Width(kValue))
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
    Value* mask = input(kMask);
    while (mask->type().dims().size() < 4) mask = Unsqueeze(mask, 0);
    const std::span<const Dim> dims = mask->type().dims();
    const auto length = [&](Input i) {
      return input(i)->type().dims()[position_axis()];
    };
    const Dim past = input(kPastKey) ? input(kPastKey)->type().dims()[2] : 0;
    const bool lacks_keys =
        dims[3].size() <= 1 && dims[3] != past + length(kKey);
    if (dims[2] == length(kQuery) && !lacks_keys) return mask;
    Value* keys = lacks_keys ? Size(input(kKey), position_axis()) : List({1});
    if (lacks_keys && input(kPastKey))
      keys = Call(ops::kAdd, {Size(input(kPastKey), 2), keys});
    Value* sizes =
        Call(ops::kConcat, {Size(input(kQuery), position_axis()), keys},
             {{"axis", 0}});
    return Call(ops::kExpand, {mask, sizes});
  }

  // The keys or the values, after their past.
  Value* Present(Input i) const {
    return Call(ops::kConcat,
                {input(i == kKey ? kPastKey : kPastValue), ByHead(i)},
                {{"axis", 2}});
  }

  Value* Merged(Input i) const {
    return is_by_head() ? Merged(input(i), Heads(i) * Width(i)) : input(i);
  }
  Value* Merged(Value* x, int64_t width) const {
    return Call(ops::kReshape, {SwapHeads(x), List({0, 0, width})});
  }
  Value* ByHead(Input i) const {
    return is_by_head() ? input(i) : ByHead(input(i), Heads(i), Width(i));
  }
  Value* ByHead(Value* x, int64_t heads, int64_t width) const {
    return SwapHeads(Call(ops::kReshape, {x, List({0, 0, heads, width})}));
  }
  Value* SwapHeads(Value* x) const {
    return Call(ops::kTranspose, {x}, {{"perm", Ints{0, 2, 1, 3}}});
  }

  Value* Cast(Value* x, ElementType to) const {
    return Call(ops::kCast, {x}, {{"to", to}});
  }
  Value* Unsqueeze(Value* x, int64_t axis) const {
    if (builder_.graph().opset() < kAxesInputOpset)
      return Call(ops::kUnsqueeze, {x}, {{"axes", Ints{axis}}});
    return Call(ops::kUnsqueeze, {x, List({axis})});
  }
  Value* Size(Value* x, int64_t axis) const {
    return Call(ops::kGather, {Call(ops::kShape, {x}), List({axis})});
  }
  Value* List(const Ints& numbers) const {
    return builder_.Constant(Tensor::Int64s(numbers));
  }
  Value* Call(Op op, std::vector<Value*> inputs,
              Attributes attributes = {}) const {
    Value* result = builder_.Call(op, std::move(inputs), std::move(attributes));
    InferTypes(*result->producer());
    return result;
  }

  const Builder& builder_;
  NodeSpec spec_;
};

Emitted Lower(OnnxRuntime runtime, const Builder& builder, NodeSpec spec) {
  if (runtime == OnnxRuntime::kWebGpu)
    return Invalid("needs Attention, which is not known to run on WebGPU");
  const std::optional<int64_t> opset = builder.graph().opset();
  const bool has_standard = opset >= kAttentionOpset;
  if (!has_standard && runtime == OnnxRuntime::kAny) {
    return Invalid("needs opset ", kAttentionOpset, ": pass --opset ",
                   kAttentionOpset, " or --target onnxruntime");
  }
  Request request(builder, std::move(spec));
  if (!request.IsWellFormed())
    return Invalid("needs queries, keys and values of rank 3 or 4");
  const bool is_half = request.element() == kF16;
  if (runtime == OnnxRuntime::kAny)
    return is_half ? request.EmitStandardInFloat32() : request.EmitStandard();
  if (!is_half && request.element() != kF32)
    return Invalid("needs a kernel for ", ToString(request.element()),
                   ", which ONNX Runtime lacks");
  // In float32 the standard kernel is the faster. In float16 it would need
  // Casts, which MultiHeadAttention does not.
  if (has_standard && !is_half) return request.EmitStandard();
  if (const std::optional<std::string_view> obstacle = request.Obstacle()) {
    return is_half ? Invalid("needs ", *obstacle, " in float16")
                   : Invalid("needs ", *obstacle, ", or else --opset ",
                             kAttentionOpset);
  }
  // MultiHeadAttention has no groups: each head would need a copy of its keys.
  if (request.is_grouped()) {
    if (is_half)
      return Invalid("would be slower fused, with grouped heads in float16");
    return Invalid(
        "would be slower as MultiHeadAttention, with its grouped "
        "keys and values repeated: pass --opset ",
        kAttentionOpset);
  }
  if (is_half && request.masks_one_query_without_past())
    return Invalid("would be slower fused, with one masked query in float16");
  if (opset < kExpandOpset)
    return Invalid("needs opset ", kExpandOpset, ": pass --opset ",
                   kExpandOpset);
  return request.EmitMultiHead();
}

}  // namespace

Lowering AttentionLowering(OnnxRuntime runtime) {
  return [runtime](const Builder& builder, NodeSpec spec) {
    return Lower(runtime, builder, std::move(spec));
  };
}

}  // namespace graphir
