// Says why something that looks like a recurrent cell is not the formula's.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/dense_view.h"
#include "graphir/ops/views.h"
#include "lib/pattern/recurrence/blend.h"
#include "lib/pattern/recurrence/sequences.h"

namespace graphir::recurrence {
namespace {

constexpr size_t kMostValues = 32;
constexpr int kMostUsesExplained = 8;

// Whether the dense layers that feed the activation `node` have several inputs,
// one of which has `width` columns, as its own state would.
bool LooksRecurrent(const Node& node, int64_t width, const IndexScope& scope) {
  std::set<const Value*> sources;
  std::vector<Value*> reached(node.inputs().begin(), node.inputs().end());
  for (size_t i = 0; i < std::min(reached.size(), kMostValues); ++i) {
    const Value* value = reached[i] ? scope.Unshaped(reached[i]) : nullptr;
    const Node* producer = value ? value->producer() : nullptr;
    if (!producer) continue;
    if (const std::optional<DenseView> dense = ViewDense(*producer)) {
      const Value* input = scope.Unshaped(dense->input);
      const Node* joiner = input->producer();
      if (const auto concat = joiner ? ViewConcat(*joiner) : std::nullopt) {
        sources.insert(concat->inputs.begin(), concat->inputs.end());
      } else {
        sources.insert(input);
      }
    } else if (const auto arithmetic = ViewArithmetic(*producer)) {
      reached.insert(reached.end(), {arithmetic->lhs, arithmetic->rhs});
    } else if (const std::optional<WindowView> window = scope.Window(*value)) {
      reached.push_back(window->input);
    }
  }
  return sources.size() > 1 &&
         std::ranges::any_of(sources, [&](const Value* source) {
           return HasColumns(*source, width);
         });
}

// The g in `g * value` or `g * (h - value)`.
Value* FactorOf(const Value& value, bool may_subtract = true) {
  int visited = 0;
  for (const Use& use : value.uses()) {
    if (++visited > kMostUsesExplained) break;
    const auto view = use.user() ? ViewArithmetic(*use.user()) : std::nullopt;
    if (!view) continue;
    if (view->op == ops::kMul)
      return view->lhs == &value ? view->rhs : view->lhs;
    if (view->op != ops::kSub || !may_subtract) continue;
    if (Value* factor = FactorOf(*use.user()->output(0), false)) return factor;
  }
  return nullptr;
}

NearMiss ExplainBlend(const Formula& formula, const Value& candidate,
                      const IndexScope& scope) {
  Value* gate = FactorOf(candidate);
  if (!gate) {
    return Miss(candidate, "a gate to weigh it against the state",
                "none, as in a simple RNN");
  }
  const Node* node = gate->producer();
  if (const auto view = node ? ViewArithmetic(*node) : std::nullopt;
      view && view->op == ops::kSub && ReadSplat(view->lhs, scope)) {
    gate = view->rhs;
  }
  if (!ReadGate(gate, scope)) return Miss(*gate, "a Sigmoid gate");
  return Miss(candidate, formula.blends[0].text, "another mix of gates");
}

std::optional<NearMiss> Explain(const Formula& formula, const Node& node,
                                const IndexScope& scope) {
  std::optional<NearMiss> miss;
  const std::vector<Cell> cells = ReadCells(formula, node, scope, &miss);
  const Activation& anchor = formula.anchor_activation();
  // The rest is for a node that is weighed against the state.
  if (miss || !formula.blends[0].state || anchor.arguments.empty() ||
      (!cells.empty() && cells.front().states[0]))
    return miss;
  Value* candidate = node.output(0);
  const auto shape = candidate ? AsMatrix(*candidate) : std::nullopt;
  if (!candidate || !shape || ViewArithmetic(node) ||
      !LooksRecurrent(node, shape->columns, scope)) {
    return std::nullopt;
  }
  if (StandardOp(node) == anchor.op)
    return ExplainBlend(formula, *candidate, scope);
  const std::optional<BlendMatch> blend = FindBlend(formula, *candidate, scope);
  if (!blend || !blend->state) return std::nullopt;
  return Miss(*candidate, anchor.op.name());
}

}  // namespace

void ExplainMisses(const Formula& formula, const Graph& graph,
                   const IndexScope& scope, PassContext& context,
                   const std::unordered_set<uint32_t>& recognised) {
  if (!context.explain()) return;
  std::set<std::pair<std::string, std::string>> given;
  for (const Node& node : graph.nodes()) {
    if (recognised.contains(node.id())) continue;
    std::optional<NearMiss> miss = Explain(formula, node, scope);
    if (!miss || !given.emplace(miss->expected, miss->found).second) continue;
    miss->rule = formula.name;
    context.NoteNearMiss(*std::move(miss));
  }
}

}  // namespace graphir::recurrence
