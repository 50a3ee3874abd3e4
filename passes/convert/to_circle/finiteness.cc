#include "passes/convert/to_circle/finiteness.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::to_circle {
namespace {

constexpr std::string_view kPassingOn = "Add Cast Max Min Sum Where";
constexpr std::string_view kAddingZeros = "Pad ReduceMean ReduceSum Trilu";
constexpr std::string_view kGivingSizes = "Abs ReduceL2 Relu Sigmoid Softplus";
// Their results are finite for all finite operands.
constexpr std::string_view kTotal =
    "AveragePool Ceil Clip Cos CumSum Einsum Elu Erf Floor Gelu "
    "GlobalAveragePool HardSigmoid HardSwish LeakyRelu MaxPool Mish Mul Neg "
    "PRelu Range Resize RotaryEmbedding Round Sign Sin Softmax Sub Swish Tanh";
constexpr std::string_view kNorms =
    "BatchNormalization GroupNormalization InstanceNormalization "
    "LayerNormalization RMSNormalization";

bool IsListed(const Node& node, std::string_view names) {
  return absl::c_linear_search(absl::StrSplit(names, ' '), node.op().name());
}

Numbers NumbersIn(const Tensor& data) {
  using enum Numbers;
  Numbers all = kPositive;
  for (int64_t i = 0; i < data.num_elements(); ++i) {
    const double x = data.DoubleAt(i);
    if (std::isnan(x) || x == HUGE_VAL) return kAny;
    all = std::max(all, x > 0            ? kPositive
                        : x == 0         ? kNeverNegative
                        : x == -HUGE_VAL ? kWithMinusInfinity
                                         : kFinite);
  }
  return all;
}

// Whether `logits` are hidden by a constant that leaves some of each row, as a
// causal mask does. `rest` gets the operand that they are otherwise.
bool HidesNoWholeRow(const Value& logits, const Value*& rest) {
  const Node* node = logits.producer();
  if (!node || node->op() != ops::kWhere || !node->input(0) ||
      !node->input(1) || !node->input(2))
    return false;
  const std::optional<Tensor> condition = ViewConstant(*node->input(0));
  if (!condition || condition->rank() == 0) return false;
  const bool shows = !ViewScalar(*node->input(1));
  rest = node->input(shows ? 1 : 2);
  const int64_t length = condition->dims().back();
  for (int64_t row = 0; row < condition->num_elements(); row += length) {
    int64_t i = 0;
    while (i < length && (condition->IntAt(row + i) != 0) != shows) ++i;
    if (i == length) return false;
  }
  return true;
}

}  // namespace

const Node* GuardedSoftmax(const Node& node) {
  if (node.op() != ops::kWhere || !node.input(0) || !node.input(2) ||
      !IsConstantOf(node.input(1), 0))
    return nullptr;
  const Node* test = node.input(0)->producer();
  const Node* softmax = node.input(2)->producer();
  return test && test->op() == Op("IsNaN") && test->input(0) == node.input(2) &&
                 softmax && softmax->op() == ops::kSoftmax && softmax->input(0)
             ? softmax
             : nullptr;
}

Finiteness::Finiteness(const Module& module) {
  for (const Value* input : module.main().inputs())
    known_.emplace(input->id(), Numbers::kFinite);
  ForEachNode(module, [&](const Node& node) {
    const Numbers numbers = OfResults(node);
    for (const Value* output : node.outputs()) {
      if (output) known_.emplace(output->id(), numbers);
    }
  });
}

Numbers Finiteness::Of(const Value& value) {
  const ElementType element = value.type().element_type();
  if (IsInteger(element) || element == ElementType::kBool)
    return Numbers::kFinite;
  if (const auto found = known_.find(value.id()); found != known_.end())
    return found->second;
  const std::optional<Tensor> data = ViewConstant(value);
  return known_[value.id()] =
             data && IsFloat(element) ? NumbersIn(*data) : Numbers::kAny;
}

Numbers Finiteness::OfResults(const Node& node) {
  using enum Numbers;
  if (!node.op().domain().empty() || !node.regions().empty() || !node.output(0))
    return kAny;
  if (GuardedSoftmax(node)) return kNeverNegative;
  if (const std::optional<Tensor> fill = ViewFill(*node.output(0)))
    return fill->is_numeric() ? NumbersIn(*fill) : kAny;
  if (!node.input(0)) return kAny;

  // Reading weights, or a table of embeddings, would take long.
  const bool has_weights =
      HasTrait(node, Trait::kAppliesWeights) ||
      (node.op() == ops::kGather && node.input(0)->type().rank() == 2);
  Numbers widest = kPositive;
  for (const Value* input : node.inputs()) {
    // Axes and conditions do not reach the result.
    if (!input ||
        (!IsFloat(input->type().element_type()) && node.op() != ops::kCast))
      continue;
    widest = std::max(
        widest, has_weights && ViewConstant(*input) ? kFinite : Of(*input));
  }
  if (node.op() == ops::kAdd && widest == kNeverNegative && node.input(1))
    return std::min(Of(*node.input(0)), Of(*node.input(1)));
  if (HasTrait(node, Trait::kSelects) || HasTrait(node, Trait::kJoins) ||
      IsListed(node, kPassingOn))
    return widest;
  if (IsListed(node, kAddingZeros)) return std::max(widest, kNeverNegative);
  const Value* rest = nullptr;
  if (node.op() == ops::kSoftmax && widest == kWithMinusInfinity &&
      node.attributes().GetOr<int64_t>("axis", -1) == -1 &&
      HidesNoWholeRow(*node.input(0), rest))
    widest = Of(*rest);
  return widest > kFinite ? kAny : OfFunction(node);
}

// Requires finite operands.
Numbers Finiteness::OfFunction(const Node& node) {
  using enum Numbers;
  const auto finite_if = [](bool holds) { return holds ? kFinite : kAny; };
  const Op op = node.op();
  const Value& first = *node.input(0);
  const Value* second = node.input(1);
  if (IsListed(node, kGivingSizes) || (op == ops::kMul && second == &first) ||
      (op == ops::kPow && IsConstantOf(second, 2)))
    return kNeverNegative;
  if (op == ops::kClip && second && !node.input(2))
    return std::min(Of(first), Of(*second));
  if (op == ops::kSqrt) return Of(first) < kFinite ? Of(first) : kAny;
  if (op == ops::kReciprocal || op.name() == "Log")
    return finite_if(Of(first) == kPositive);
  if (op == ops::kDiv) return finite_if(second && Of(*second) == kPositive);
  if (op == ops::kPow)
    return finite_if(Of(first) == kPositive || IsConstantOf(second, 3));
  if (IsListed(node, kNorms))
    return finite_if(node.attributes().GetOr("epsilon", 1.0F) > 0);
  return finite_if(HasTrait(node, Trait::kAppliesWeights) ||
                   IsListed(node, kTotal));
}

}  // namespace graphir::to_circle
