#include "lib/pattern/recurrence/coverage.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"
#include "lib/pattern/recurrence/constant_matrix.h"

namespace graphir::recurrence {
namespace {

constexpr int kMostSupportDepth = 24;

// Whether it carries features, and not counts, sizes or conditions.
bool IsData(const Value& value) {
  const Type& type = value.type();
  return type.is_tensor() && IsFloat(type.element_type()) && type.rank() != 0;
}

}  // namespace

bool Coverage::Add(const Node* node) {
  if (!node || &node->graph() != &rewrite_.site().graph() ||
      effects_.EffectOf(*node) != Effect::kNone ||
      !members_.insert(node).second)
    return false;
  rewrite_.Cover(*node);
  return true;
}

// A trip count or a shape cannot be made up at random, so the check needs the
// nodes that take it from the size of a tensor.
void Coverage::AddSupport(Value& value, int depth) {
  const Node* node = value.producer();
  if (depth == 0 || IsInput(&value) ||
      (IsData(value) && !ConstantMatrix::Read(&value, {})) || !Add(node) ||
      HasTrait(*node, Trait::kReadsOnlyShape))
    return;
  ForEachOperand(*node,
                 [&](Value& operand) { AddSupport(operand, depth - 1); });
}

void Coverage::AddWithProducers(const Node* node, bool of_features) {
  std::vector<const Node*> pending;
  if (Add(node)) pending.push_back(node);
  while (!pending.empty()) {
    node = pending.back();
    pending.pop_back();
    ForEachOperand(*node, [&](Value& operand) {
      if (!of_features || (!IsData(operand) &&
                           operand.type().kind() != Type::Kind::kSequence)) {
        AddSupport(operand, kMostSupportDepth);
      } else if (!IsInput(&operand) && Add(operand.producer())) {
        pending.push_back(operand.producer());
      }
    });
  }
}

std::unordered_set<const Value*> Coverage::Needed(
    const std::unordered_set<const Value*>& results,
    const std::function<void(const Node&)>& notify) const {
  std::vector<const Node*> nodes(members_.begin(), members_.end());
  std::ranges::sort(
      nodes, [](const Node* a, const Node* b) { return b->IsBefore(*a); });
  std::unordered_set<const Node*> gone = members_;
  const auto goes = [&](const Use& use) { return gone.contains(use.user()); };
  std::unordered_set<const Value*> needed;
  for (const Node* node : nodes) {
    for (const Value* output : node->outputs()) {
      if (!output || (!output->is_pinned() && !IsInput(output) &&
                      std::ranges::all_of(output->uses(), goes)))
        continue;
      if (results.contains(output)) {
        needed.insert(output);
      } else if (gone.erase(node) > 0) {
        notify(*node);
      }
    }
  }
  return needed;
}

}  // namespace graphir::recurrence
