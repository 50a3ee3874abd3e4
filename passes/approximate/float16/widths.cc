#include "passes/approximate/float16/widths.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "passes/approximate/numbers.h"

namespace graphir::approximate {
namespace {

using enum ElementType;

constexpr float kLargestHalf = 65504;
// Inputs may be so many times larger than those that calibrated.
constexpr float kHeadroom = 4;

// Those that no trait tells to have a float16 form.
constexpr std::string_view kNormalising =
    "Attention BatchNormalization GroupNormalization GroupQueryAttention "
    "InstanceNormalization "
    "LayerNormalization MultiHeadAttention RMSNormalization "
    "SkipLayerNormalization "
    "SkipSimplifiedLayerNormalization";
constexpr std::string_view kOtherLayers =
    "AveragePool BiasGelu Clip DepthToSpace Einsum FastGelu FusedConv "
    "GlobalAveragePool GlobalMaxPool "
    "MatMulNBits MaxPool Pad Resize RotaryEmbedding SpaceToDepth";
// Moderate operands can give results beyond float16, or partial ones.
constexpr std::string_view kGrowing =
    "Cosh CumProd CumSum Exp Pow ReduceL1 ReduceL2 ReduceLogSum "
    "ReduceLogSumExp ReduceProd ReduceSum "
    "ReduceSumSquare Sinh";
// Their results are moderate, whatever they are given.
constexpr std::string_view kBounding =
    "Cos Erf HardSigmoid Log LogSoftmax Sigmoid Sign Sin Softmax Tanh";

bool IsAmong(const Node& node, std::string_view names) {
  return absl::c_linear_search(absl::StrSplit(names, ' '), node.op().name());
}

bool IsSingle(const Value* value) { return value && ElementOf(value) == kF32; }

bool OnlyMoves(const Node& node) {
  return HasTrait(node, Trait::kSelects) || HasTrait(node, Trait::kJoins);
}

enum class Width : uint8_t {
  kNarrow,
  // Computed from integers alone, as a position or a size is. Above 2,048
  // float16 would skip some.
  kCount,
  kWide,
  kInverseOfWide,  // Its product with narrow data is a normalised value.
};

class WidthFinder {
 public:
  explicit WidthFinder(const HashSet<const Value*>& large) : large_(large) {}

  Widths Run(const Module& module) && {
    std::vector<const Node*> nodes;
    ForEachNode(module, [&](const Node& node) { nodes.push_back(&node); });
    for (const Node* node : std::views::reverse(nodes)) MarkScores(*node);
    for (const Node* node : nodes) Visit(*node);
    return std::move(result_);
  }

 private:
  // A mask may be added to scores as float32's lowest number. As -inf, a row
  // that is masked throughout would give NaN.
  void MarkScores(const Node& node) {
    const bool passes_on = scores_.contains(node.output(0)) &&
                           (IsElementwise(node) || OnlyMoves(node));
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (!IsSingle(node.input(i)) ||
          (!passes_on && RoleOf(node, i) != Role::kScores))
        continue;
      scores_.insert(node.input(i));
      reads_scores_.insert(&node);
    }
  }

  Width WidthOf(const Value* value) {
    const auto [found, is_new] = widths_.try_emplace(value, Width::kNarrow);
    const std::optional<Tensor> data =
        is_new ? ViewConstant(*value) : std::nullopt;
    if ((data && !FitsFloat16(*data)) || (is_new && large_.contains(value)))
      found->second = Width::kWide;
    return found->second;
  }

  struct Operands {
    int data = 0;  // Not constant, and no count.
    int counts = 0;
    int wide = 0;
    int inverses = 0;
    bool has_weights = false;
    bool follows_halved = false;
  };

  Operands OperandsAt(const Node& node) {
    Operands seen;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.input(i);
      if (!HalvesOperand(node, i)) continue;
      const Width width = WidthOf(input);
      const bool is_constant = ViewConstant(*input).has_value();
      seen.data += !is_constant && width != Width::kCount ? 1 : 0;
      seen.counts += width == Width::kCount ? 1 : 0;
      seen.wide += width == Width::kWide ? 1 : 0;
      seen.inverses += width == Width::kInverseOfWide ? 1 : 0;
      seen.has_weights |= is_constant && input->type().rank() > 1;
      seen.follows_halved |= result_.halved.contains(input->producer()) ||
                             input->kind() == Value::Kind::kInput;
    }
    return seen;
  }

  Width OfResult(const Node& node, const Operands& seen) {
    if (IsAmong(node, kBounding) || IsAmong(node, kNormalising))
      return Width::kNarrow;
    if (const std::optional<CastView> cast = ViewCast(node);
        cast && !IsSingle(cast->input)) {
      const ElementType from = ElementOf(cast->input);
      return BitWidth(from) <= 8 || from == kF16 ? Width::kNarrow
             : IsInteger(from)                   ? Width::kCount
                                                 : Width::kWide;
    }
    if (seen.data == 0 && seen.wide == 0 &&
        (seen.counts > 0 || node.op() == ops::kRange))
      return Width::kCount;
    const bool is_square =
        node.op() == ops::kMul && node.input(0) == node.input(1);
    if (is_square || IsAmong(node, kGrowing)) return Width::kWide;
    const bool divides = node.op() == ops::kDiv && node.input(1) &&
                         WidthOf(node.input(1)) == Width::kWide;
    if (seen.wide > 0 && (node.op() == ops::kReciprocal ||
                          (divides && ViewScalar(*node.input(0)))))
      return Width::kInverseOfWide;
    if (divides || (node.op() == ops::kMul && seen.inverses == 1) ||
        HasTrait(node, Trait::kAppliesWeights))
      return Width::kNarrow;
    if (OnlyMoves(node) && seen.wide == 0 && seen.inverses > 0)
      return Width::kInverseOfWide;
    return seen.wide + seen.inverses > 0 ? Width::kWide : Width::kNarrow;
  }

  void Visit(const Node& node) {
    const Operands seen = OperandsAt(node);
    const Width width = OfResult(node, seen);
    const auto is_large = [&](const Value* value) {
      return large_.contains(value);
    };
    for (const Value* result : node.outputs())
      widths_[result] =
          is_large(result) && width == Width::kNarrow ? Width::kWide : width;
    if (!CanHalve(node)) return;
    if (std::ranges::any_of(node.outputs(), is_large) ||
        std::ranges::any_of(node.inputs(), is_large)) {
      result_.reasons.emplace_back(&node,
                                   "would come near float16's largest number");
    } else if (width == Width::kNarrow &&
               seen.counts + seen.wide + seen.inverses == 0 &&
               !reads_scores_.contains(&node) && IsWorthHalving(node, seen)) {
      result_.halved.insert(&node);
    }
  }

  // Between nodes that stay, it would only add Casts.
  static bool IsWorthHalving(const Node& node, const Operands& seen) {
    if (HasTrait(node, Trait::kReadsOnlyShape))
      return seen.follows_halved && node.input(0)->producer();
    return seen.follows_halved || seen.has_weights ||
           (seen.data > 0 && (HasTrait(node, Trait::kAppliesWeights) ||
                              IsAmong(node, kNormalising)));
  }

  const HashSet<const Value*>& large_;
  HashSet<const Value*> scores_;
  HashSet<const Node*> reads_scores_;
  HashMap<const Value*, Width> widths_;
  Widths result_;
};

}  // namespace

bool FitsFloat16(const Tensor& data) {
  constexpr float kLeastNormal = 0x1p-14F;
  double squares = 0;
  double finite = 0;
  for (const float number : FloatsOf(data)) {
    if (!std::isfinite(number) || number == 0) continue;
    if (std::abs(number) > kLargestHalf) return false;
    squares += static_cast<double>(number) * number;
    ++finite;
  }
  return finite == 0 || std::sqrt(squares / finite) >= kLeastNormal;
}

bool HalvesOperand(const Node& node, size_t index) {
  return IsSingle(node.input(index)) &&
         (index == 0 || node.op().name() != "Resize");
}

bool CanHalve(const Node& node) {
  const bool has_form = IsElementwise(node) || OnlyMoves(node) ||
                        HasTrait(node, Trait::kAppliesWeights) ||
                        HasTrait(node, Trait::kReduces) ||
                        HasTrait(node, Trait::kReadsOnlyShape) ||
                        IsAmong(node, kNormalising) ||
                        IsAmong(node, kOtherLayers);
  // These turn a small error into a large one.
  constexpr std::string_view kStepping =
      "Cast Ceil Floor IsInf IsNaN Mod Round Sign";
  return has_form && node.output(0) && FindOpInfo(node) &&
         node.op().domain() != circle::kDomain && NodeModel::CanHold(node) &&
         !IsAmong(node, kStepping) && !HasTrait(node, Trait::kCompares) &&
         !IsInQdqGroup(node) && std::ranges::any_of(node.inputs(), IsSingle) &&
         std::ranges::all_of(node.outputs(), [](const Value* result) {
           return !result || ElementOf(result) != kUnknown;
         });
}

absl::StatusOr<HashSet<const Value*>> FindLargeValues(Calibration& calibration,
                                                      const Module& module) {
  std::vector<Node*> nodes;
  ForEachNode(module, [&](Node& node) {
    if (CanHalve(node)) nodes.push_back(&node);
  });
  HashSet<const Value*> large;
  const auto look = [&](std::span<Value* const> values, const Data& data) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (IsSingle(values[i]) && !ViewConstant(*values[i]) &&
          data[i].tensor() &&
          std::ranges::any_of(FloatsOf(*data[i].tensor()), [](float number) {
            return std::isfinite(number) &&
                   std::abs(number) > kLargestHalf / kHeadroom;
          }))
        large.insert(values[i]);
    }
  };
  GRAPHIR_RETURN_IF_ERROR(calibration.Observe(
      "calibrating", nodes,
      [&](const Node& node, const Data& operands, const Data& results) {
        look(node.inputs(), operands);
        look(node.outputs(), results);
        return absl::OkStatus();
      }));
  return large;
}

Widths ChooseWidths(const Module& module, const HashSet<const Value*>& large) {
  return WidthFinder(large).Run(module);
}

}  // namespace graphir::approximate
