// Keeps Q/DQ groups whole, whichever pass or rule rewrites the model.
//
// The way from a DequantizeLinear to its operator, and on to the
// QuantizeLinear, may lead through Transpose, Reshape, Slice, Squeeze,
// Unsqueeze and MaxPool, and after the operator through Relu and Clip.

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/module.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/views.h"
#include "lib/ops/qdq_form.h"
#include "lib/support/hash_tables.h"
#include "lib/targets/onnx/onnx.h"
#include "lib/targets/onnxruntime/int8_moves.h"

namespace graphir {
namespace {

// Compares the Q/DQ groups in and around a rewrite, before and after it.
class GroupComparison {
 public:
  explicit GroupComparison(const check::PendingRewrite& rewrite)
      : emitted_(rewrite.replacement),
        replacements_(rewrite.values),
        after_(rewrite.covered, rewrite.values) {
    for (const uint32_t id : rewrite.covered) {
      const Node* node = emitted_.module().FindNode(id);
      if (node && is_covered_.insert(node).second) covered_.push_back(node);
    }
    for (const auto& [old, with] : replacements_) is_replaced_.insert(old);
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
      return ort::IsUnpairedInt8Move(node, node.input(0), form);
    };
    if (emitted_.opset() < ort::kInt8MoveFaultOpset ||
        std::ranges::any_of(covered_, [&](const Node* node) {
          return is_unpaired(*node, before_);
        }))
      return false;
    for (const auto& [old, with] : replacements_) {
      if (!FindDequantize(with) || FindDequantize(old)) continue;
      for (const Use& use : old->uses()) {
        if (use.user() && use.index() == 0 &&
            ort::IsUnpairedInt8Move(*use.user(), with, after_))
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
  std::span<const std::pair<Value*, Value*>> replacements_;
  QdqForm before_;
  QdqForm after_;
  std::vector<const Node*> covered_;
  HashSet<const Node*> is_covered_;
  HashSet<const Value*> is_replaced_;
};

}  // namespace

std::optional<std::string> HarmToQdqGroups(
    const check::PendingRewrite& rewrite) {
  if (!HasQdqOperators(rewrite.graph.module())) return std::nullopt;
  const GroupComparison groups(rewrite);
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
