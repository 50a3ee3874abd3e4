// What a layer can do for itself: padding, and transposing its operands.

#include <algorithm>
#include <iterator>
#include <limits>
#include <optional>
#include <string>

#include "graphir/ops/axes.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "passes/cleanup/simplify/rules.h"
#include "passes/common/builtins.h"

namespace graphir::simplify {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

const Op kAveragePool("AveragePool");
const Op kMaxPool("MaxPool");
const Op kMaxPool2d = builtins::Named("MAX_POOL_2D");

template <typename T>
T CapturedOr(const MatchResult& match, std::string_view name,
             const T& fallback) {
  const Attribute* attribute = match.attribute(name);
  return attribute && attribute->get_if<T>() ? *attribute->get_if<T>()
                                             : fallback;
}

// The Relu that computes the padded value, or null.
const Node* ReluBeforePad(const MatchResult& match) {
  const Node* node = match.value("x")->producer();
  return node && StandardOp(*node) == ops::kRelu &&
                 Applies(*node, node->op()) &&
                 &node->graph() == &match.node("layer")->graph()
             ? node
             : nullptr;
}

bool FillsAsLayerWould(const MatchResult& match) {
  const float fill = CapturedOr(match, "fill", 0.0F);
  const Op op = match.node("layer")->op();
  if (op != kMaxPool && op != kMaxPool2d) return fill == 0;
  return fill <= std::numeric_limits<float>::lowest() ||
         (fill == 0 && ReluBeforePad(match));
}

// ONNX Runtime's pools refuse an empty axis, and as much padding as a window.
// With `ceil_mode` or dilations, windows may fall on padding alone.
bool PoolTakes(const Ints& pads, const Node& pool,
               std::span<const Dim> unpadded) {
  const Attributes& attributes = pool.attributes();
  const Ints window = attributes.GetOr("kernel_shape", Ints()).value_or(Ints());
  const Ints steps = attributes.GetOr("dilations", Ints()).value_or(Ints{0});
  const Ints own = attributes.GetOr("pads", Ints()).value_or(Ints{1});
  const bool counts_padding =
      pool.op() != kAveragePool ||
      std::ranges::count(own, 0) == std::ssize(own) ||
      attributes.GetOr<int64_t>("count_include_pad", 0) == 1;
  if (2 * window.size() != pads.size() || !counts_padding ||
      attributes.GetOr<int64_t>("ceil_mode", 0) != 0 ||
      std::ranges::count(steps, 1) != std::ssize(steps))
    return false;
  return std::ranges::all_of(Iota(std::ssize(pads)), [&](size_t i) {
    const size_t axis = i % window.size();
    return pads[i] < window[axis] &&
           (pads[i] == 0 || (unpadded[2 + axis] - 1).is_never_negative());
  });
}

// The layer's `pads`, with those of the Pad added.
std::optional<Ints> JointPads(const MatchResult& match) {
  const Node& layer = *match.node("layer");
  const std::span<const Dim> dims = match.value("x")->type().dims();
  const size_t rank = dims.size();
  const Ints order = CapturedOr(match, "perm", Iota(std::ssize(dims)));
  const Ints extra = CapturedOr(match, "extra", Ints());
  const auto mode = CapturedOr<std::string>(match, "mode", "NOTSET");
  if (rank < 3 || extra.size() != 2 * rank ||
      !std::ranges::is_permutation(order, Iota(std::ssize(dims))) ||
      (mode != "NOTSET" &&
       (mode != "VALID" || layer.attributes().Find("pads"))))
    return std::nullopt;
  Ints pads = CapturedOr(match, "pads", Ints(2 * (rank - 2)));
  if (pads.size() != 2 * (rank - 2)) return std::nullopt;
  auto next = pads.begin();
  for (size_t i = 0; i < extra.size(); ++i) {
    const int64_t size = extra[i / rank * rank + order[i % rank]];
    const bool is_spatial = i % rank >= 2;
    if (size < 0 || (!is_spatial && size > 0) ||
        (is_spatial && !(Dim(*next) + size).is_static()))
      return std::nullopt;
    if (is_spatial) *next++ += size;
  }
  if (layer.op() != ops::kConv &&
      !PoolTakes(pads, layer, Permuted(dims, order)))
    return std::nullopt;
  return pads;
}

Value* EmitPaddedLayer(const MatchResult& match, Emitter& emit) {
  const Op op = match.node("layer")->op();
  Attributes attributes = *match.other_attributes("layer");
  attributes.Set("pads", JointPads(match).value_or(Ints()));
  if (op == kAveragePool) attributes.Set("count_include_pad", 1);
  if (op == kMaxPool && ReluBeforePad(match))
    emit.rewrite().Cover(*ReluBeforePad(match));
  Values inputs = {
      emit.Transpose(match.value("x"), CapturedOr(match, "perm", Ints()))};
  std::ranges::copy(match.values("weights"), std::back_inserter(inputs));
  return emit.Call(op, inputs, attributes);
}

Pattern Transposed(const Pattern& x) {
  return Call(ops::kTranspose, {x}).With("perm", Captured{"perm"});
}

// A model from TensorFlow pads before it moves the channels, and one from
// PyTorch before it moves them back.
Pattern Padded() {
  const Pattern padded = Call(ops::kPad, {Input("x")})
                             .With("pads", Captured{"extra"})
                             .With("value", Captured{"fill"})
                             .Where(HasOneUse());
  return OneOf({padded, Transposed(padded).Where(HasOneUse())});
}

Rule PadIntoLayer() {
  const Operators layer = {"layer",
                           {ops::kConv, kAveragePool, kMaxPool, Op("LpPool")}};
  return Rule("chain.pad")
      .Match(Call(layer, {Padded(), Variadic("weights")})
                 .With("pads", Captured{"pads"})
                 .With("auto_pad", Captured{"mode"}))
      .Where("the fill that the layer pads with", FillsAsLayerWould)
      .Where(
          "padding that the layer can take",
          [](const MatchResult& match) { return JointPads(match).has_value(); })
      .EmitWith(EmitPaddedLayer)
      .Subject("Pad");
}

// Whether the Pad before a builtin with VALID padding adds what SAME would.
bool PadsToSame(const MatchResult& match) {
  const Node& layer = *match.node("layer");
  const Attributes& options = layer.attributes();
  const std::span<const Dim> dims = match.value("x")->type().dims();
  const Ints order = CapturedOr(match, "perm", Iota(4));
  const std::span<const Dim> filter =
      layer.input(1) ? layer.input(1)->type().dims() : std::span<const Dim>();
  const Ints extra = CapturedOr(match, "extra", Ints());
  if (dims.size() != 4 || extra.size() != 8 || order.size() != 4 ||
      !builtins::IsAllPlain(layer))
    return false;
  const Ints before = Permuted(std::span(extra).first(4), order);
  const Ints after = Permuted(std::span(extra).last(4), order);
  if (before[0] != 0 || before[3] != 0 || after[0] != 0 || after[3] != 0)
    return false;
  const auto option = [&](const char* name, int64_t fallback) {
    return options.GetOr(name, fallback).value_or(0);
  };
  const auto fits = [&](size_t axis, const char* stride_name,
                        const char* dilation, const char* window) {
    const Dim taps = filter.size() == 4 ? filter[axis] : option(window, 0);
    const Dim extent = (taps - 1) * option(dilation, 1) + 1;
    const int64_t stride = option(stride_name, 0);
    const Dim size = dims[order[axis]];
    const Dim outputs = FloorDiv(size + stride - 1, stride);
    const Dim needed = (outputs - 1) * stride + extent - size;
    if (stride < 1 || !needed.has_size() || size == 0) return false;
    // What lies beyond the last window changes nothing, until another fits.
    const Dim spare = Dim(before[axis]) + after[axis] - needed;
    return before[axis] == std::max<int64_t>(needed.size(), 0) / 2 &&
           after[axis] >= 0 && spare.is_static() && spare.size() < stride;
  };
  return fits(1, "stride_h", "dilation_h_factor", "filter_height") &&
         fits(2, "stride_w", "dilation_w_factor", "filter_width");
}

// A builtin has no amounts of padding to add to.
Rule PadIntoBuiltin() {
  const Operators layer = {"layer", builtins::PaddingLayers()};
  return Rule("chain.pad")
      .Match(
          Call(layer, {Padded(), Variadic("weights")}).With("padding", "VALID"))
      .Where("the fill that the layer pads with", FillsAsLayerWould)
      .Where("the padding that SAME stands for", PadsToSame)
      .EmitWith([](const MatchResult& match, Emitter& emit) {
        const Node& node = *match.node("layer");
        if (node.op() == kMaxPool2d && ReluBeforePad(match))
          emit.rewrite().Cover(*ReluBeforePad(match));
        NodeSpec spec = SpecOf(node);
        spec.inputs[0] =
            emit.Transpose(match.value("x"), CapturedOr(match, "perm", Ints()));
        spec.attributes.Erase("padding");
        return builtins::Reissue(emit, node, std::move(spec));
      })
      .Subject("Pad");
}

// Folding then transposes the weights, and the DequantizeLinear feeds its
// layer, as runtimes need it to.
Rule TransposeIntoWeights(bool are_floats) {
  using enum ElementType;
  const Pattern weights =
      Input("w", IsConstant() && HasOneUse() &&
                     IsOneOf({kF32, kF16, kI8, kU8, kI16, kU16, kI32}));
  Pattern from = weights;
  Pattern to = Transposed(weights);
  for (const std::string op : {"QuantizeLinear", "DequantizeLinear"}) {
    if (op == "QuantizeLinear" && !are_floats) continue;
    const Captured axis = {op + "'s axis"};
    const Pattern scale = Input(op + "'s scale");
    const Pattern zero = OrOmitted(Input(op + "'s zero"));
    from =
        Call(Op(op), {from, scale, zero}).With("axis", axis).Where(HasOneUse());
    to = Call(Op(op), {to, scale, zero})
             .With("axis", fn::gather(fn::inverse(Captured{"perm"}), axis));
  }
  return Rule("chain.quantised")
      .Match(Transposed(from))
      .Where(fn::rank(weights) > 1)
      .Replace(to)
      .Subject("quantised weight");
}

}  // namespace

Rule TransposeIntoGemm(size_t side) {
  const char* flag = side == 0 ? "transA" : "transB";
  const std::vector<Pattern> operands = {Input("a"), Input("b"),
                                         OrOmitted(Input("c"))};
  std::vector<Pattern> transposed = operands;
  transposed[side] =
      Call(ops::kTranspose, {operands[side]}).With("perm", Ints{1, 0});
  const auto gemm = [](const std::vector<Pattern>& inputs) {
    return Call(ops::kGemm, inputs).WithOtherAttributes({"others"});
  };
  return Rule("chain.gemm")
      .Match(gemm(transposed).With(flag, Captured{"flag"}))
      .Replace(
          gemm(operands).With(flag, fn::otherwise(Captured{"flag"}, 0) == 0))
      .Subject("Gemm");
}

std::vector<Rule> LayerRules(RuleSet set) {
  if (set != RuleSet::kStandard) return {PadIntoBuiltin()};
  return {PadIntoLayer(), TransposeIntoGemm(0), TransposeIntoGemm(1),
          TransposeIntoWeights(false), TransposeIntoWeights(true)};
}

}  // namespace graphir::simplify
