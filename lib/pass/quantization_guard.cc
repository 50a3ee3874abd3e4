#include "lib/pass/quantization_guard.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/module.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/views.h"
#include "lib/ops/qdq_form.h"
#include "lib/pass/int8_moves.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

using ValuePairs = std::span<const std::pair<Value*, Value*>>;

// The fields that say which numbers the elements of a Circle tensor stand for.
// A range is only a record of how they were chosen.
Notes::Entries ScaleFields(const Value& value) {
  constexpr std::string_view kPrefix = "circle.quantization.";
  Notes::Entries fields;
  for (const auto& field : value.notes().format_fields) {
    const std::string& key = field.first;
    if (key.starts_with(kPrefix) && !key.ends_with(".min") &&
        !key.ends_with(".max"))
      fields.push_back(field);
  }
  return fields;
}

// Whether it holds the integers of a quantised operand, or ones made from them.
bool NeedsScale(const Value& result) {
  return std::ranges::any_of(
      result.producer()->inputs(), [&](const Value* input) {
        return input && !ScaleFields(*input).empty() &&
               input->type().element_type() == result.type().element_type() &&
               BitWidth(result.type().element_type()) <= 16;
      });
}

std::optional<std::string> HarmToScales(const Graph& emitted,
                                        ValuePairs replacements) {
  HashMap<const Value*, Notes::Entries> scales;  // After the commit.
  for (const auto& [old, with] : replacements) {
    const Notes::Entries own = ScaleFields(*with);
    const bool inherits =
        &with->graph() == &emitted && with->name().empty() && own.empty();
    const Notes::Entries wanted = ScaleFields(*old);
    if (scales.try_emplace(with, inherits ? wanted : own).first->second !=
        wanted) {
      return absl::StrCat("would change the scale or zero point of ",
                          Describe(*old));
    }
  }
  for (const Node& node : emitted.nodes()) {
    for (const Value* result : node.outputs()) {
      if (result && !result->is_dead() && !scales.contains(result) &&
          ScaleFields(*result).empty() && NeedsScale(*result)) {
        return absl::StrCat("would leave the result of ", node.op().name(),
                            " without a scale and zero point");
      }
    }
  }
  return std::nullopt;
}

// Compares the Q/DQ groups in and around a rewrite, before and after it.
class GroupComparison {
 public:
  GroupComparison(std::span<const uint32_t> covered, const Graph& emitted,
                  ValuePairs replacements)
      : emitted_(emitted),
        replacements_(replacements),
        after_(covered, replacements) {
    for (const uint32_t id : covered) {
      const Node* node = emitted.module().FindNode(id);
      if (node && is_covered_.insert(node).second) covered_.push_back(node);
    }
    for (const auto& [old, with] : replacements) is_replaced_.insert(old);
  }

  // A node of a group that the rewrite breaks, or null.
  const Node* FindBroken() const {
    if (std::ranges::any_of(covered_, [](const Node* node) {
          return IsQuantize(*node) || IsDequantize(*node);
        }))
      return nullptr;
    for (const Node* node : covered_) {
      if (before_.IsKernel(*node) && !IsRebuilt(*node)) return node;
      for (const Value* input : node->inputs()) {
        const Node* earlier = input ? input->producer() : nullptr;
        if (earlier && LosesItsQuantize(*earlier)) return node;
      }
    }
    for (const auto& [old, with] : replacements_) {
      if (FindDequantize(old) && !FindDequantize(with) &&
          before_.FeedsGroup(*old))
        return old->producer();
    }
    return FindSharedInt8();
  }

  // Whether it brings about the fault that int8_moves.h describes.
  bool UnpairsInt8Move() const {
    const auto is_unpaired = [](const Node& node, const QdqForm& form) {
      return IsUnpairedInt8Move(node, node.input(0), form);
    };
    if (emitted_.opset() < kInt8MoveFaultOpset ||
        std::ranges::any_of(covered_, [&](const Node* node) {
          return is_unpaired(*node, before_);
        }))
      return false;
    for (const auto& [old, with] : replacements_) {
      if (!FindDequantize(with) || FindDequantize(old)) continue;
      for (const Use& use : old->uses()) {
        if (use.user() && use.index() == 0 &&
            IsUnpairedInt8Move(*use.user(), with, after_))
          return true;
      }
    }
    return std::ranges::any_of(emitted_.nodes(), [&](const Node& node) {
      return is_unpaired(node, after_);
    });
  }

 private:
  // Runtimes that turn int8 into uint8 for their kernels do so only for a Q/DQ
  // pair with one use. Returns the DequantizeLinear of one that gets a second.
  const Node* FindSharedInt8() const {
    for (const Node& node : emitted_.nodes()) {
      for (const Value* input : node.inputs()) {
        const Node* source = FindDequantize(input);
        if (source && &input->graph() != &emitted_ && source->input(0) &&
            source->input(0)->type().element_type() == ElementType::kI8 &&
            !ViewConstant(*source->input(0)) && GetsSecondUse(*input))
          return source;
      }
    }
    return nullptr;
  }

  bool GetsSecondUse(const Value& value) const {
    int before = 0;
    int after = 0;
    for (const Use& use : value.uses()) {
      const Node* user = use.user();
      const bool is_new = user && &user->graph() == &emitted_;
      if (!is_new && ++before > 1) return false;
      if (is_new || !user || Stays(*user)) ++after;
    }
    return after > 1;
  }

  // Whether what the rewrite leaves still needs a result of `start`.
  bool Stays(const Node& start) const {
    std::vector<const Node*> pending = {&start};
    HashSet<const Node*> seen;
    while (!pending.empty()) {
      const Node* node = pending.back();
      pending.pop_back();
      if (!is_covered_.contains(node)) return true;
      for (const Value* output : node->outputs()) {
        if (!output || is_replaced_.contains(output)) continue;
        for (const Use& use : output->uses()) {
          if (seen.insert(use.user()).second) pending.push_back(use.user());
        }
      }
    }
    return false;
  }

  // A kernel that changed nothing, such as x + 0, may go without a successor.
  bool IsRebuilt(const Node& kernel) const {
    return std::ranges::all_of(emitted_.nodes(), CarriesQuantization) ||
           std::ranges::any_of(emitted_.nodes(), [&](const Node& node) {
             return node.op() == kernel.op() && after_.IsKernel(node) &&
                    (after_.IsQuantizedAfter(node) ||
                     !before_.IsQuantizedAfter(kernel));
           });
  }

  // For a node whose result the rewrite reads.
  bool LosesItsQuantize(const Node& node) const {
    return !is_covered_.contains(&node) && before_.EndsKernel(node) &&
           !after_.IsQuantizedAfter(node);
  }

  const Graph& emitted_;
  ValuePairs replacements_;
  QdqForm before_;
  QdqForm after_;
  std::vector<const Node*> covered_;
  HashSet<const Node*> is_covered_;
  HashSet<const Value*> is_replaced_;
};

}  // namespace

std::optional<std::string> HarmToQuantization(std::span<const uint32_t> covered,
                                              const Graph& emitted,
                                              ValuePairs replacements) {
  if (auto harm = HarmToScales(emitted, replacements)) return harm;
  const GroupComparison groups(covered, emitted, replacements);
  if (const Node* broken = groups.FindBroken()) {
    return absl::StrCat("would take ", broken->op().name(),
                        " out of its Q/DQ group, of which runtimes make an "
                        "integer kernel");
  }
  if (groups.UnpairsInt8Move()) {
    return "would move dequantised int8 without a Q/DQ pair after it, which "
           "ONNX Runtime cannot load from opset 21";
  }
  return std::nullopt;
}

}  // namespace graphir
