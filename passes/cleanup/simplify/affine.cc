// Folds BatchNormalization, or any other scale or shift of each channel, into
// the weights of the layer before it.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/channels.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"

namespace graphir::simplify {
namespace {

using Numbers = std::vector<double>;

// A smaller addend is likely an epsilon before a logarithm or a division. Added
// to a bias, it would be lost to rounding.
constexpr double kLeastShift = 1e-3;

// y = scale * x + shift, for each channel.
struct Affine {
  Numbers scale;
  Numbers shift;
};

std::optional<Affine> AffineOfNorm(const Node& norm) {
  const Attributes& attributes = norm.attributes();
  const std::optional<float> epsilon = attributes.GetOr("epsilon", 1e-5F);
  // Further outputs ask for training, which uses the batch's own statistics.
  if (!epsilon || norm.outputs().size() != 1 || norm.graph().opset() < 7 ||
      attributes.GetOr<int64_t>("training_mode", 0) != 0 ||
      attributes.GetOr<int64_t>("spatial", 1) != 1)
    return std::nullopt;
  std::vector<Tensor> parts;  // Gamma, beta, mean and variance.
  for (size_t i = 1; i <= 4; ++i) {
    const std::optional<Tensor> part = FloatData(norm.input(i));
    if (!part || part->rank() != 1 ||
        (i > 1 && part->dims() != parts[0].dims()))
      return std::nullopt;
    parts.push_back(*part);
  }
  Affine affine;
  for (int64_t c = 0; c < parts[0].num_elements(); ++c) {
    const double scale =
        parts[0].DoubleAt(c) / std::sqrt(parts[3].DoubleAt(c) + *epsilon);
    affine.scale.push_back(scale);
    affine.shift.push_back(parts[1].DoubleAt(c) - parts[2].DoubleAt(c) * scale);
  }
  return affine;
}

std::optional<Affine> AffineOfArithmetic(Op op, const Tensor& data,
                                         int64_t channels) {
  Affine affine{Numbers(channels, 1), Numbers(channels, 0)};
  const bool scales = op == ops::kMul || op == ops::kDiv;
  bool matters = false;
  for (int64_t c = 0; c < channels; ++c) {
    const double number = data.DoubleAt(c % data.num_elements());
    matters |= std::abs(number) >= kLeastShift;
    (scales ? affine.scale : affine.shift)[c] = op == ops::kDiv   ? 1 / number
                                                : op == ops::kSub ? -number
                                                                  : number;
  }
  if (scales ? !IsSafeScale(data) : !matters) return std::nullopt;
  return affine;
}

// The value whose channels `node` scales or shifts. They are its second axis,
// or for a builtin its last.
Value* InputOfAffine(const Node& node) {
  if (node.op() == ops::kBatchNormalization || StandardOp(node) == ops::kNeg)
    return node.input(0);
  const std::optional<ChannelOperand> operand = ViewChannelOperand(node);
  if (!operand) return nullptr;
  const size_t axis =
      builtins::IsBuiltin(node) ? operand->input->type().dims().size() - 1 : 1;
  if (operand->axis.value_or(axis) != axis) return nullptr;
  const bool commutes = operand->op == ops::kAdd || operand->op == ops::kMul;
  return commutes || operand->input == node.input(0) ? operand->input : nullptr;
}

// Requires InputOfAffine.
std::optional<Affine> AffineOf(const Node& node, int64_t channels) {
  if (const std::optional<ChannelOperand> operand = ViewChannelOperand(node))
    return AffineOfArithmetic(operand->op, operand->data, channels);
  if (StandardOp(node) == ops::kNeg)
    return Affine{Numbers(channels, -1), Numbers(channels, 0)};
  return AffineOfNorm(node);
}

// Whether `node` adds a constant, or takes one away, in order to round: the
// constant is large, or the next node undoes it.
bool ShiftsToRound(const Node& node, const Affine& affine) {
  const std::optional<ChannelOperand> operand = ViewChannelOperand(node);
  if (!operand || (operand->op != ops::kAdd && operand->op != ops::kSub))
    return false;
  if (std::ranges::any_of(node.inputs(), MayRound)) return true;
  const Value& sum = *node.output(0);
  const Node* next = sum.has_one_use() ? sum.uses().begin()->user() : nullptr;
  const auto undoing = next && next->output(0) && InputOfAffine(*next) == &sum
                           ? AffineOf(*next, std::ssize(affine.shift))
                           : std::nullopt;
  return undoing &&
         std::ranges::equal(affine.shift, undoing->shift, {}, std::negate<>());
}

// Where a layer keeps its output channels: its weights are an array of
// [groups, rows, channels in a group, rest].
struct Layout {
  int64_t groups;
  int64_t rows;
  int64_t channels;
};

std::optional<Layout> LayoutOf(const Node& layer,
                               const std::vector<int64_t>& dims) {
  if (dims.empty() || std::ranges::count(dims, 0) > 0) return std::nullopt;
  if (dims.size() == 1) {
    const bool normalises = Applies(layer, ops::kBatchNormalization) ||
                            Applies(layer, ops::kInstanceNormalization);
    if (!normalises || layer.outputs().size() != 1) return std::nullopt;
    return Layout{1, 1, dims[0]};
  }
  if (Applies(layer, ops::kConv)) return Layout{1, 1, dims[0]};
  if (Applies(layer, ops::kConvTranspose)) {
    const int64_t groups =
        layer.attributes().GetOr<int64_t>("group", 1).value_or(0);
    if (groups < 1 || dims[0] % groups != 0) return std::nullopt;
    return Layout{groups, dims[0] / groups, dims[1]};
  }
  const auto transposed = layer.attributes().GetOr<int64_t>("transB", 0);
  if (!Applies(layer, ops::kGemm) || !transposed) return std::nullopt;
  return *transposed != 0 ? Layout{1, 1, dims[0]} : Layout{1, dims[0], dims[1]};
}

// Whether LayoutOf may know what computes `value`, which may be null.
bool IsFromLayer(const Value* value) {
  const Node* node = value ? value->producer() : nullptr;
  return node &&
         std::ranges::count(
             std::array{ops::kBatchNormalization, ops::kInstanceNormalization,
                        ops::kConv, ops::kConvTranspose, ops::kGemm},
             node->op()) > 0;
}

Numbers ScaledWeights(const Tensor& weights, const Layout& layout,
                      const Numbers& scale) {
  const int64_t group_size = weights.num_elements() / layout.groups;
  const int64_t rest = group_size / layout.rows / layout.channels;
  Numbers scaled(weights.num_elements());
  for (int64_t i = 0; i < weights.num_elements(); ++i) {
    const int64_t channel =
        i / group_size * layout.channels + i / rest % layout.channels;
    scaled[i] = weights.DoubleAt(i) * scale[channel];
  }
  return scaled;
}

std::optional<Numbers> ShiftedBias(const Node& layer, const Value* old,
                                   Affine affine) {
  if (!old) return std::move(affine.shift);
  const std::optional<Tensor> bias = FloatData(old);
  const std::optional<float> beta = layer.attributes().GetOr("beta", 1.0F);
  if (!bias || !beta) return std::nullopt;
  // Gemm's may also be one number, or differ from row to row.
  const int64_t count = bias->num_elements();
  if (count != 1 &&
      (count != std::ssize(affine.shift) || count != bias->dims().back()))
    return std::nullopt;
  for (int64_t c = 0; c < std::ssize(affine.shift); ++c)
    affine.shift[c] += *beta * bias->DoubleAt(c % count) * affine.scale[c];
  return std::move(affine.shift);
}

bool FitsIn(ElementType type, const Numbers& numbers) {
  return std::ranges::all_of(numbers, [&](double number) {
    return std::isfinite(RoundTo(type, number));
  });
}

// Whether each builtin that reads the weights of `layer` is followed by the
// same as `node`. Then all of them get equal new weights, which are stored
// once.
bool AreAllScaledAlike(const Node& layer, const Node& node) {
  constexpr int kMostSharers = 16;
  if (!builtins::IsBuiltin(layer) ||
      layer.graph().module().entry_graphs().size() > 1)
    return false;
  const auto factors = [](const Node& scale) {
    const std::optional<ChannelOperand> operand = ViewChannelOperand(scale);
    return operand ? operand->constant : nullptr;
  };
  int count = 0;
  for (const Use& use : layer.input(1)->uses()) {
    const Node* other = use.user();
    if (++count > kMostSharers || !other || other->op() != layer.op() ||
        !other->output(0) || !other->output(0)->has_one_use() ||
        other->attributes().Find(builtins::kActivation))
      return false;
    const Node* next = other->output(0)->uses().begin()->user();
    if (!next || next->op() != node.op() || factors(*next) != factors(node))
      return false;
  }
  return true;
}

// A layer's parameters, once it does the work of the node after it.
struct Folded {
  std::optional<Tensor> weights;  // None if they stay.
  Tensor bias;

  void Put(NodeSpec& spec, size_t bias_index, Emitter& emit) const {
    spec.inputs.resize(std::max(spec.inputs.size(), bias_index + 1));
    if (weights) {
      const std::string name = spec.inputs[1]->name();
      spec.inputs[1] = emit.Constant(*weights);
      spec.inputs[1]->set_name(name);
    }
    spec.inputs[bias_index] = emit.Constant(bias);
  }
};

std::optional<Folded> Fold(const Node& node, const Node& layer,
                           const Layout& layout, const Value* old_bias,
                           int64_t max_growth) {
  const int64_t channels = layout.groups * layout.channels;
  const std::optional<Affine> affine = AffineOf(node, channels);
  if (!affine || std::ssize(affine->scale) != channels ||
      ShiftsToRound(node, *affine) ||
      (node.op() != ops::kBatchNormalization && MayRound(old_bias)))
    return std::nullopt;
  const ElementType type = ElementOf(layer.input(1));
  const std::optional<Numbers> bias = ShiftedBias(layer, old_bias, *affine);
  if (!bias || !FitsIn(type, *bias)) return std::nullopt;
  Folded folded{std::nullopt, Tensor::FromDoubles(type, {channels}, *bias)};
  if (std::ranges::count(affine->scale, 1) == channels) return folded;

  const std::optional<Tensor> weights = FloatData(layer.input(1));
  if (!weights || !(MayReplaceWeights(*layer.input(1), max_growth) ||
                    AreAllScaledAlike(layer, node)))
    return std::nullopt;
  const Numbers scaled = ScaledWeights(*weights, layout, affine->scale);
  if (!FitsIn(type, scaled)) return std::nullopt;
  folded.weights =
      StoredLike(Tensor::FromDoubles(type, weights->dims(), scaled), *weights);
  return folded;
}

// An exporter may write any bias as an ADD after its layer. Numbers that differ
// from channel to channel are neither an epsilon nor a way to round.
std::optional<Folded> AsFirstBias(const Node& node, int64_t channels) {
  const std::optional<ChannelOperand> sum = ViewChannelOperand(node);
  if (!sum || sum->op != ops::kAdd || !sum->axis || ViewFill(*sum->constant))
    return std::nullopt;
  return Folded{std::nullopt, sum->data.Reshaped({channels})};
}

Pass::Result FoldIntoBuiltin(Node& node, const Value& input,
                             PassContext& context, int64_t max_growth) {
  const std::optional<builtins::Layer> layer = builtins::LayerBefore(input);
  if (!layer || !layer->bias || !layer->node->input(1)) return false;
  const size_t bias_index = *layer->bias;
  const Type& weights = layer->node->input(1)->type();
  if (!weights.is_static() || weights.dims().size() < 2 ||
      weights.element_type() != ElementType::kF32 ||
      std::ranges::count(weights.dims(), Dim(0)) > 0)
    return false;
  Layout layout{1, 1, weights.dims().front().size()};
  if (layer->has_channels_last_in_weights) {
    layout.channels = weights.dims().back().size();
    for (const Dim size : weights.dims().first(weights.dims().size() - 1))
      layout.rows *= size.size();
  }
  const std::optional<ChannelOperand> operand = ViewChannelOperand(node);
  if (operand && operand->axis &&
      operand->data.num_elements() != layout.channels)
    return false;

  const Value* bias = layer->node->input(bias_index);
  std::optional<Folded> folded = !bias || IsConstantOf(bias, 0)
                                     ? AsFirstBias(node, layout.channels)
                                     : std::nullopt;
  if (!folded) folded = Fold(node, *layer->node, layout, bias, max_growth);
  if (!folded) return false;
  NodeSpec spec = SpecOf(*layer->node);
  if (const Attribute* activation =
          node.attributes().Find(builtins::kActivation))
    spec.attributes.Set(builtins::kActivation, *activation);
  return Rewrite(context, node, "scale").ReplaceSite([&](Emitter& emit) {
    folded->Put(spec, bias_index, emit);
    if (!bias && IsConstantOf(spec.inputs[bias_index], 0)) {
      spec.inputs[bias_index] = nullptr;
      spec.inputs.resize(layer->node->inputs().size());
    }
    return layer->Emit(emit, std::move(spec));
  });
}

}  // namespace

Pass::Result FoldAffine(Node& node, PassContext& context, int64_t max_growth) {
  if (!builtins::IsBuiltin(node) && !IsFromLayer(node.input(0)) &&
      !IsFromLayer(node.input(1)))
    return false;
  const Value* input = InputOfAffine(node);
  if (input && builtins::IsBuiltin(node))
    return FoldIntoBuiltin(node, *input, context, max_growth);
  const Node* layer = SoleProducer(input, node);
  const auto weights = layer ? FloatData(layer->input(1)) : std::nullopt;
  const auto layout =
      weights ? LayoutOf(*layer, weights->dims()) : std::nullopt;
  if (!layer || !layout) return false;
  const std::optional<Folded> folded =
      Fold(node, *layer, *layout, layer->input(2), max_growth);
  if (!folded) return false;

  Rewrite rewrite(
      context, node,
      node.op() == ops::kBatchNormalization ? "batch-norm" : "scale");
  NodeSpec spec = SpecOf(*layer);
  spec.num_outputs = 1;
  spec.attributes.Erase("beta");
  return rewrite.ReplaceSite([&](Emitter& emit) {
    folded->Put(spec, 2, emit);
    return builtins::Reissue(emit, *layer, std::move(spec));
  });
}

}  // namespace graphir::simplify
