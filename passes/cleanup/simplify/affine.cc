// Folds BatchNormalization, or any other scale or shift of each channel, into
// the weights of the layer before it.

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/channels.h"
#include "passes/cleanup/simplify/steps.h"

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

// The value whose channels, on its second axis, `node` scales or shifts.
Value* InputOfAffine(const Node& node) {
  const Op op = node.op();
  if (op == ops::kBatchNormalization || op == ops::kNeg) return node.input(0);
  const std::optional<ChannelOperand> operand = ViewChannelOperand(node);
  if (!operand || operand->axis.value_or(1) != 1) return nullptr;
  const bool commutes = op == ops::kAdd || op == ops::kMul;
  return commutes || operand->input == node.input(0) ? operand->input : nullptr;
}

// Requires InputOfAffine.
std::optional<Affine> AffineOf(const Node& node, int64_t channels) {
  if (const std::optional<ChannelOperand> operand = ViewChannelOperand(node))
    return AffineOfArithmetic(node.op(), operand->data, channels);
  if (node.op() == ops::kNeg)
    return Affine{Numbers(channels, -1), Numbers(channels, 0)};
  return AffineOfNorm(node);
}

// Whether `node` adds a constant, or takes one away, in order to round: the
// constant is large, or the next node undoes it.
bool ShiftsToRound(const Node& node, const Affine& affine) {
  if (node.op() != ops::kAdd && node.op() != ops::kSub) return false;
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

std::optional<Numbers> ShiftedBias(const Node& layer, Affine affine) {
  if (!layer.input(2)) return std::move(affine.shift);
  const std::optional<Tensor> bias = FloatData(layer.input(2));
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

}  // namespace

Pass::Result FoldAffine(Node& node, PassContext& context, int64_t max_growth) {
  const Node* layer = SoleProducer(InputOfAffine(node), node);
  const auto weights = layer ? FloatData(layer->input(1)) : std::nullopt;
  const auto layout =
      weights ? LayoutOf(*layer, weights->dims()) : std::nullopt;
  if (!layer || !weights || !layout) return false;
  const int64_t channels = layout->groups * layout->channels;
  const std::optional<Affine> affine = AffineOf(node, channels);
  if (!affine || std::ssize(affine->scale) != channels) return false;
  if (ShiftsToRound(node, *affine) ||
      (node.op() != ops::kBatchNormalization && MayRound(layer->input(2))))
    return false;
  const bool scales = std::ranges::count(affine->scale, 1) != channels;
  // Weights that stay for another layer would be stored twice.
  if (scales && !layer->input(1)->has_one_use() &&
      std::ssize(weights->bytes()) > max_growth)
    return false;
  const ElementType type = weights->element_type();
  const Numbers scaled =
      scales ? ScaledWeights(*weights, *layout, affine->scale) : Numbers();
  const std::optional<Numbers> bias = ShiftedBias(*layer, *affine);
  if (!bias || !FitsIn(type, scaled) || !FitsIn(type, *bias)) return false;

  Rewrite rewrite(
      context, node,
      node.op() == ops::kBatchNormalization ? "batch-norm" : "scale");
  rewrite.Cover(*layer);
  std::vector<Value*> inputs(layer->inputs().begin(), layer->inputs().end());
  inputs.resize(std::max<size_t>(inputs.size(), 3));
  if (scales) {
    inputs[1] = rewrite.Constant(StoredLike(
        Tensor::FromDoubles(type, weights->dims(), scaled), *weights));
    inputs[1]->set_name(layer->input(1)->name());
  }
  inputs[2] = rewrite.Constant(Tensor::FromDoubles(type, {channels}, *bias));
  Attributes attributes = layer->attributes();
  attributes.Erase("beta");
  return rewrite.ReplaceSite(
      rewrite.Emit(layer->op(), std::move(inputs), std::move(attributes)));
}

}  // namespace graphir::simplify
