#include "graphir/pattern/recurrence.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/loop_view.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/recurrence/sequences.h"

namespace graphir {
namespace {

using experimental::LoopView;
using experimental::ViewLoop;
using recurrence::Formula;

bool HasActivations(const Formula& formula, const Module& module) {
  return std::ranges::all_of(formula.activations,
                             [&](const recurrence::Activation& each) {
                               return MayHaveOperator(module, each.op);
                             });
}

using Symbols = std::unordered_set<std::string_view>;

Symbols SymbolsOfTripCounts(const Module& module) {
  Symbols symbols;
  ForEachNode(module, [&](const Node& node) {
    const std::optional<LoopView> loop = ViewLoop(node);
    if (!loop) return;
    for (const Dim symbol : SymbolsIn({{loop->trips}})) {
      if (symbol.is_symbol()) symbols.insert(symbol.symbol());
    }
  });
  return symbols;
}

// Exporters give different lengths one name, so a loop over one sequence could
// become a layer over the whole of another. This infers types as if only the
// first mention of each of `symbols` were declared, and returns whether there
// were others. All other symbols stay trusted: a fused layer rejects batches
// that differ.
bool InferWithoutRepeats(const Symbols& symbols, Module& module) {
  std::vector<std::pair<Value*, Type>> declared;
  for (const auto& graph : module.entry_graphs()) {
    Symbols seen;
    for (Value* input : graph->inputs()) {
      const Type& type = input->declared_type();
      const Type reduced = type.MapDims([&](Dim dim) {
        if (!dim.is_symbol() || !symbols.contains(dim.symbol())) return dim;
        return type.is_tensor() && seen.insert(dim.symbol()).second ? dim
                                                                    : Dim();
      });
      if (reduced == type) continue;
      declared.emplace_back(input, type);
      input->set_declared_type(reduced);
    }
  }
  if (declared.empty()) return false;
  InferTypes(module);
  for (const auto& [input, type] : declared) input->set_declared_type(type);
  return true;
}

Pass::Result FuseLoops(const Formula& formula, PassContext& context) {
  Module& module = context.module();
  const bool has_repeats =
      InferWithoutRepeats(SymbolsOfTripCounts(module), module);
  bool changed = false;
  const auto fuse = [&](Node& node, PassContext& context) -> Pass::Result {
    // The length of a new layer's result may be the next loop's trip count.
    if (changed) InferTypes(node);
    const std::optional<LoopView> loop = ViewLoop(node);
    if (!loop) return false;
    Pass::Result fused = FuseLoop(formula, node, *loop, context);
    changed |= fused.value_or(false);
    return fused;
  };
  Pass::Result result = Pass::OnEachNode("", fuse).Run(context);
  if (has_repeats) InferTypes(module);
  return result;
}

Pass::Result FuseSteps(const Formula& formula, PassContext& context) {
  std::unordered_set<const Graph*> bodies;
  std::unordered_set<const Function*> called;
  ForEachNode(context.module(), [&](const Node& node) {
    if (const auto loop = ViewLoop(node)) bodies.insert(loop->body);
    ForEachCallee(node,
                  [&](const Function& callee) { called.insert(&callee); });
  });
  const auto fuse = [&](Graph& graph, PassContext& context) -> Pass::Result {
    // The body of a WHILE that was fused stays until dce.
    if (graph.function() && !called.contains(graph.function())) return false;
    return FuseUnrolled(formula, graph, bodies.contains(&graph), context);
  };
  return Pass::OnEachGraph("", fuse).Run(context);
}

}  // namespace

pattern::Pattern pattern::Affine(std::string name,
                                 const std::vector<Pattern>& operands) {
  return internal::Make({.kind = internal::Kind::kAffine,
                         .operands = {operands.begin(), operands.end()},
                         .name = std::move(name)});
}

Recurrence Recurrence::State(const pattern::Pattern& state,
                             const pattern::Pattern& next) const {
  Recurrence recurrence = *this;
  recurrence.states.emplace_back(state, next);
  return recurrence;
}

Recurrence Recurrence::ReplaceWith(Write replacement) const {
  Recurrence recurrence = *this;
  recurrence.write = std::move(replacement);
  return recurrence;
}

Pass ApplyRecurrence(const Recurrence& recurrence, std::string name) {
  const auto run = [formula = Formula::From(recurrence)](
                       PassContext& context) -> Pass::Result {
    GRAPHIR_RETURN_IF_ERROR(formula.status());
    if (!context.explain() && !HasActivations(*formula, context.module()))
      return false;
    GRAPHIR_ASSIGN_OR_RETURN(const bool loops, FuseLoops(*formula, context));
    GRAPHIR_ASSIGN_OR_RETURN(const bool steps, FuseSteps(*formula, context));
    return loops || steps;
  };
  return Pass(std::move(name), run).KeepingTypes();
}

}  // namespace graphir
