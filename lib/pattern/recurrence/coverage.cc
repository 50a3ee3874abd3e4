#include "lib/pattern/recurrence/coverage.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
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

bool IsShape(const Node& node) {
  static const Op kCircleShape(circle::kDomain, "SHAPE");
  return Applies(node, ops::kShape) || Applies(node, kCircleShape);
}

}  // namespace

bool Coverage::Add(const Node* node) {
  return node && &node->graph() == &graph_ &&
         effects_.EffectOf(*node) == Effect::kNone &&
         members_.insert(node).second;
}

// A trip count or a shape cannot be made up at random, so the check needs the
// nodes that take it from the size of a tensor.
void Coverage::AddSupport(Value& value, int depth) {
  const Node* node = value.producer();
  if (depth == 0 || IsInput(&value) ||
      (IsData(value) && !ConstantMatrix::Read(&value, {})) || !Add(node) ||
      IsShape(*node)) {
    return;
  }
  ForEachOperand(*node,
                 [&](Value& operand) { AddSupport(operand, depth - 1); });
}

void Coverage::AddProducers(Value& value) {
  std::vector<Value*> pending;
  if (Add(value.producer())) pending.push_back(&value);
  while (!pending.empty()) {
    const Node& node = *pending.back()->producer();
    pending.pop_back();
    ForEachOperand(node, [&](Value& operand) {
      if (!IsData(operand) && operand.type().kind() != Type::Kind::kSequence) {
        AddSupport(operand, kMostSupportDepth);
      } else if (!IsInput(&operand) && Add(operand.producer())) {
        pending.push_back(&operand);
      }
    });
  }
}

void Coverage::AddLoop(const Node& loop) {
  Add(&loop);
  ForEachOperand(
      loop, [&](Value& operand) { AddSupport(operand, kMostSupportDepth); });
}

std::vector<const Node*> Coverage::Nodes() const {
  std::vector<const Node*> nodes(members_.begin(), members_.end());
  std::ranges::sort(
      nodes, [](const Node* a, const Node* b) { return a->IsBefore(*b); });
  return nodes;
}

void Coverage::Cover(Rewrite& rewrite) const {
  for (const Node* node : Nodes()) rewrite.Cover(*node);
}

}  // namespace graphir::recurrence
