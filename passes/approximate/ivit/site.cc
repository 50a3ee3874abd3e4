#include "passes/approximate/ivit/site.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/ivit.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/advice.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/common/values.h"

namespace graphir {
namespace {

// ShiftGELU approximates x · sigmoid(kSigmoidRate · x).
constexpr double kSigmoidRate = 1.702;
constexpr int64_t kNormInputBits = 16;
// A score this far below its row's maximum has no weight, whatever it is.
constexpr double kWeightlessGap = 20;
// A row whose maximum is lower is taken to be masked as a whole.
constexpr double kMaskedScore = -1000;

bool IsGelu(const Node& node) {
  const auto is_sigmoid_form = [&](Op op, float usual_alpha) {
    const float alpha =
        node.attributes().GetOr("alpha", usual_alpha).value_or(0);
    return Applies(node, op) && std::abs(alpha / kSigmoidRate - 1) < 1e-3;
  };
  return Applies(node, ops::kGelu) || Applies(node, ort::kGelu) ||
         Applies(node, ort::kFastGelu) || is_sigmoid_form(ops::kSwish, 1) ||
         is_sigmoid_form(ort::kQuickGelu, kSigmoidRate);
}

// Rounds up to a float32, so that a scale is exact in float32 and in float64.
double RoundedUp(double number) {
  const auto rounded = static_cast<float>(
      std::min<double>(number, std::numeric_limits<float>::max()));
  return rounded >= number
             ? rounded
             : std::nextafter(rounded, std::numeric_limits<float>::max());
}

double Magnitude(double number) {
  return std::isfinite(number) ? std::abs(number) : 0;
}

// The largest magnitude among the inputs of a Softmax. It leaves out the scores
// that an attention mask hides, which would make the scale far too coarse.
double RangeOfScores(const Tensor& x, size_t axis) {
  if (x.num_elements() == 0) return 0;
  const int64_t width = x.dims()[axis];
  int64_t stride = 1;
  for (size_t i = axis + 1; i < x.rank(); ++i) stride *= x.dims()[i];
  double range = 0;
  std::vector<double> scores(width);
  for (int64_t row = 0; row < x.num_elements() / width; ++row) {
    const int64_t first = row / stride * stride * width + row % stride;
    for (int64_t i = 0; i < width; ++i)
      scores[i] = x.DoubleAt(first + i * stride);
    const double max = std::ranges::max(scores);
    if (max < kMaskedScore) continue;
    for (const double score : scores) {
      if (max - score < kWeightlessGap)
        range = std::max(range, Magnitude(score));
    }
  }
  return range;
}

Tensor Zeros(ElementType element, int64_t count) {
  return Tensor::FromDoubles(element, {count}, std::vector<double>(count));
}

}  // namespace

std::optional<IvitSite> IvitSite::At(Node& node,
                                     const ApproximateIvitOptions& options) {
  if (!node.input(0) || !node.output(0)) return std::nullopt;
  if (Applies(node, ops::kSoftmax))
    return IvitSite(node, ops::kShiftMax, options);
  if (IsGelu(node)) return IvitSite(node, ops::kShiftGelu, options);
  if (Applies(node, ops::kLayerNormalization) && node.input(1))
    return IvitSite(node, ops::kILayerNorm, options);
  return std::nullopt;
}

const char* IvitSite::subject() const {
  return replacement_ == ops::kShiftMax    ? "Softmax"
         : replacement_ == ops::kShiftGelu ? "GELU"
                                           : "LayerNorm";
}

std::optional<int64_t> IvitSite::Axis() const {
  return node_->attributes().GetOr<int64_t>("axis", -1);
}

bool IvitSite::IsAlongLastAxis() const {
  return Axis() == -1 || Axis() == std::ssize(type().dims()) - 1;
}

std::string IvitSite::Obstacle() const {
  if (node_->graph().opset() < ops::kIvitLeastOpset)
    return advice::NeedsOpset(ops::kIvitLeastOpset);
  if (!approximate::NodeModel::CanHold(*node_))
    return "needs attributes that do not depend on the caller";
  if (!IsFloat(type().element_type()))
    return "needs an input of one known float type";
  if (replacement_ == ops::kILayerNorm) return NormObstacle();
  if (node_->input(1)) return "needs its bias to be added beforehand";
  if (!IsAlongLastAxis() && (!Axis() || !NormalizeAxis(*Axis(), type())))
    return "needs an input of known rank, or the axis -1";
  return "";
}

std::string IvitSite::NormObstacle() const {
  if (!IsAlongLastAxis()) return "needs to normalise the last axis alone";
  for (const Value* statistic : node_->outputs().subspan(1)) {
    if (IsUsed(statistic))
      return "needs the mean or deviation, which ILayerNorm does not give";
  }
  if (!ViewConstant(*node_->input(1)))
    return "needs a constant gamma, as one that is zero gives NaN";
  const auto gamma = node_->input(1)->type().dims();
  if (!node_->input(2) && (gamma.size() != 1 || !gamma[0].is_static()))
    return "needs a bias, or a gamma of known length";
  return "";
}

double IvitSite::RangeOf(const Tensor& x) const {
  const std::optional<size_t> axis =
      NormalizeAxis(Axis().value_or(-1), x.type());
  if (replacement_ == ops::kShiftMax && axis) return RangeOfScores(x, *axis);
  double range = 0;
  for (int64_t i = 0; i < x.num_elements(); ++i)
    range = std::max(range, Magnitude(x.DoubleAt(i)));
  return range;
}

// The finest scale is seldom the best for ShiftMax and ShiftGELU. They round up
// the integer that stands for 1, and the larger that integer is, the coarser is
// their division. So the other scales make it a small whole number.
std::vector<double> IvitSite::Scales(double range) const {
  const bool norm = replacement_ == ops::kILayerNorm;
  const int64_t bits = norm ? kNormInputBits : options_->input_bits;
  const double least = norm ? std::numeric_limits<float>::min() : 0x1p-23;
  const double finest = RoundedUp(
      std::max(least, range / static_cast<double>((1 << (bits - 1)) - 1)));
  std::vector<double> scales = {finest};
  if (norm) return scales;
  const double rate = replacement_ == ops::kShiftGelu ? kSigmoidRate : 1;
  for (const int unit : {256, 128, 96, 64, 48, 32, 24, 16, 12, 8, 6, 4, 2, 1}) {
    const double scale = RoundedUp(1 / (rate * unit));
    if (scale > finest) scales.push_back(scale);
  }
  return scales;
}

approximate::Writer IvitSite::WriterAt(double scale) const {
  return [*this, scale](Emitter& emit, const Node&,
                        const Values& operands) -> Values {
    return {Write(emit, operands, scale)};
  };
}

Value* IvitSite::Write(Emitter& emit, const Values& operands,
                       double scale) const {
  const ElementType given = type().element_type();
  const ElementType computed =
      given == ElementType::kF64 ? given : ElementType::kF32;
  // Swaps the axis with the last, and so undoes itself.
  const auto swap_axes = [&](Value* value) {
    if (IsAlongLastAxis()) return value;
    Ints order = Iota(std::ssize(type().dims()));
    std::swap(order[NormalizeAxis(Axis().value_or(-1), type()).value_or(0)],
              order.back());
    return emit.Transpose(value, order);
  };

  NodeSpec spec{replacement_,
                {swap_axes(emit.Cast(operands[0], computed)),
                 emit.Constant(Tensor::Scalar(computed, scale))},
                {},
                2};
  if (replacement_ == ops::kILayerNorm) {
    spec.inputs.push_back(emit.Cast(operands[1], computed));
    spec.inputs.push_back(
        node_->input(2)
            ? emit.Cast(operands[2], computed)
            : emit.Constant(
                  Zeros(computed, node_->input(1)->type().dims()[0].size())));
  } else {
    spec.attributes.Set("bits", replacement_ == ops::kShiftMax
                                    ? options_->softmax_bits
                                    : options_->gelu_bits);
  }
  return emit.Cast(swap_axes(emit.Emit(std::move(spec)).front()), given);
}

}  // namespace graphir
