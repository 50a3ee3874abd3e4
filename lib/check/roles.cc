#include "lib/check/roles.h"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/effects.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"

namespace graphir::check {
namespace {

using Operands = std::span<Value* const>;

bool IsOneOf(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, StandardOp(node).name()) > 0;
}

// The inputs whose elements its results are made of, if it only moves them.
Operands MovedOperands(const Node& node) {
  if (IsOneOf(node, {"Concat", "PACK"})) return node.inputs();
  const bool moves =
      IsReshape(node) ||
      IsOneOf(node, {"Cast", "Expand", "Gather", "Identity", "Slice", "Split",
                     "Tile", "Transpose", "BROADCAST_TO", "GATHER", "SLICE",
                     "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK"});
  return moves && node.input(0) ? node.inputs().first(1) : Operands();
}

// The same, and the operands of the arithmetic that masks are made with. A NaN
// or an infinity among them stays in its own element.
Operands MixedOperands(const Node& node) {
  return IsOneOf(node, {"Abs", "Add", "And", "Div", "Max", "Min", "Mul", "Neg",
                        "Not", "Or", "Sub", "Where", "SELECT"})
             ? node.inputs()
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

const Value* ScoresOrMaskOf(const Node& node) {
  if (IsOneOf(node, {"Softmax", "LogSoftmax", "SOFTMAX", "LOG_SOFTMAX"}))
    return node.input(0);
  if (IsOneOf(node, {"Attention"})) return node.input(3);
  return IsOneOf(node, {"MultiHeadAttention"}) ? node.input(5) : nullptr;
}

const Value* TestedOperandOf(const Node& node) {
  const bool tests =
      IsOneOf(node, {"IsNaN", "IsInf"}) ||
      (IsOneOf(node, {"Equal", "NOT_EQUAL"}) && node.input(0) == node.input(1));
  return tests ? node.input(0) : nullptr;
}

// A table and the indices into it, or nulls.
std::pair<const Value*, const Value*> LookupOf(const Node& node) {
  if (IsOneOf(node, {"EMBEDDING_LOOKUP"}))
    return {node.input(1), node.input(0)};
  if (IsOneOf(node, {"Gather", "GatherElements", "GATHER", "ScatterElements"}))
    return {node.input(0), node.input(1)};
  return {};
}

Dim IndexedLength(const Value& table, const Node& user) {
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
    const auto [table, index] = LookupOf(node);
    if (table && index)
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
  for (const Use& use : value.uses()) {
    if (use.user() && use.index() > 0 &&
        IsOneOf(*use.user(), {"Conv", "ConvTranspose", "GRU", "Gemm", "LSTM",
                              "MatMul", "RNN"}))
      return true;
  }
  return false;
}

bool TakesShape(const Node& node, size_t index) {
  return index == 0
             ? IsOneOf(node, {"ConstantOfShape", "FILL"})
             : IsOneOf(node, {"Expand", "Reshape", "BROADCAST_TO", "RESHAPE"});
}

bool TakesSizes(const Node& node, size_t index) {
  return TakesShape(node, index) ||
         (index == 1 && IsOneOf(node, {"Split", "SplitToSequence", "SPLIT_V"}));
}

bool IsTakenAsSizes(const Value& value) {
  for (const Use& use : value.uses()) {
    if (use.user() && TakesSizes(*use.user(), use.index())) return true;
  }
  return false;
}

}  // namespace graphir::check
