#include "lib/check/roles.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/effects.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"

namespace graphir::check {
namespace {

using Operands = std::span<Value* const>;

// The inputs whose elements its results are made of, if it only moves them.
Operands MovedOperands(const Node& node) {
  const OpInfo* info = FindOpInfo(node);
  if (!info || !node.input(info->data_operand)) return {};
  if (info->Has(Trait::kJoins)) return node.inputs();
  return info->Has(Trait::kSelects) || ViewCast(node)
             ? node.inputs().subspan(info->data_operand, 1)
             : Operands();
}

// The same, or those of an elementwise operator, as masks are made with. A NaN
// or an infinity among them stays in its own element.
Operands MixedOperands(const Node& node) {
  return HasTrait(node, Trait::kElementwise) ? node.inputs()
                                             : MovedOperands(node);
}

// Calls `visit` for `root` and what it is made from, for as long as that
// returns true. `passed` keeps a node with many results from being passed
// twice.
void WalkBack(const Value* root, Operands (*operands_of)(const Node&),
              HashSet<const Node*>& passed, const auto& visit) {
  for (std::vector<const Value*> stack = {root}; !stack.empty();) {
    const Value* value = stack.back();
    stack.pop_back();
    if (!value || !visit(value)) continue;
    const Node* node = value->producer();
    if (!node || !passed.insert(node).second) continue;
    const Operands operands = operands_of(*node);
    stack.insert(stack.end(), operands.begin(), operands.end());
  }
}

HashSet<const Value*> ValuesMixedInto(const Module& module,
                                      const Value* (*root_of)(const Node&)) {
  HashSet<const Value*> values;
  HashSet<const Node*> passed;
  ForEachNode(module, [&](const Node& node) {
    WalkBack(root_of(node), MixedOperands, passed,
             [&](const Value* value) { return values.insert(value).second; });
  });
  return values;
}

const Value* OperandWithRole(const Node& node, Role role) {
  const OpInfo* info = FindOpInfo(node);
  if (!info) return nullptr;
  const auto found = std::ranges::find(info->roles, role);
  return found == info->roles.end() ? nullptr
                                    : node.input(found - info->roles.begin());
}

const Value* ScoresOrMaskOf(const Node& node) {
  return OperandWithRole(node, Role::kScores);
}

const Value* TestedOperandOf(const Node& node) {
  static const Op kIsNan("IsNaN");
  static const Op kIsInf("IsInf");
  const bool tests =
      node.op() == kIsNan || node.op() == kIsInf ||
      (node.input(0) == node.input(1) && HasTrait(node, Trait::kCompares));
  return tests ? node.input(0) : nullptr;
}

Dim IndexedLength(const Value& table, const Node& user) {
  const std::span<const Dim> dims = table.type().dims();
  // Its indices are for several axes.
  if (user.op().name() == "GatherND" && !dims.empty())
    return std::ranges::min(dims, {}, &Dim::size);
  const std::optional<size_t> axis = NormalizeAxis(
      user.attributes().GetOr<int64_t>("axis", 0).value_or(0), table.type());
  return axis ? table.type().dims()[*axis] : Dim();
}

}  // namespace

// Lengths spread towards the inputs, the shortest first, so that each node is
// passed once. A dynamic length counts as short, as trials make it so.
HashMap<const Value*, Dim> FindIndexedLengths(const Module& module) {
  std::vector<std::pair<Dim, const Value*>> indices;
  ForEachNode(module, [&](const Node& node) {
    const Value* index = OperandWithRole(node, Role::kIndices);
    if (const Value* table =
            index ? node.input(FindOpInfo(node)->data_operand) : nullptr)
      indices.emplace_back(IndexedLength(*table, node), index);
  });
  std::ranges::stable_sort(indices, {}, [](const auto& each) {
    return each.first.is_static() ? each.first.size() : 2;
  });
  HashMap<const Value*, Dim> lengths;
  HashSet<const Node*> passed;
  for (const auto& [length, index] : indices) {
    WalkBack(index, MovedOperands, passed, [&](const Value* value) {
      return lengths.try_emplace(value, length).second;
    });
  }
  return lengths;
}

HashSet<const Value*> FindScoreMasks(const Module& module) {
  return ValuesMixedInto(module, ScoresOrMaskOf);
}

HashSet<const Value*> FindValuesTestedForNaN(const Module& module) {
  return ValuesMixedInto(module, TestedOperandOf);
}

bool IsTestedForNaN(const Value& value) {
  constexpr int kMostUses = 64;
  int num_uses = 0;
  std::vector<const Value*> reached = {&value};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Use& use : reached[i]->uses()) {
      if (++num_uses > kMostUses) return false;
      const Node* user = use.user();
      if (!user) continue;
      if (TestedOperandOf(*user) == reached[i]) return true;
      if (use.index() < MixedOperands(*user).size() && user->output(0))
        reached.push_back(user->output(0));
    }
  }
  return false;
}

const Node* FindRandomNode(const Module& module) {
  const EffectAnalysis effects(module);
  const Node* random = nullptr;
  ForEachNode(module, [&](const Node& node) {
    if (!random && effects.EffectOf(node) == Effect::kRandom) random = &node;
  });
  return random;
}

bool IsFilter(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    return use.user() && use.index() > 0 &&
           HasTrait(*use.user(), Trait::kAppliesWeights);
  });
}

bool TakesShape(const Node& node, size_t index) {
  return RoleOf(node, index) == Role::kShape;
}

bool TakesSizes(const Node& node, size_t index) {
  return TakesShape(node, index) || RoleOf(node, index) == Role::kPartSizes;
}

bool IsTakenAsSizes(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    return use.user() && TakesSizes(*use.user(), use.index());
  });
}

}  // namespace graphir::check
