#include "graphir/pattern/recurrence.h"

#include <algorithm>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/recurrence/sequences.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using experimental::LoopView;
using experimental::ViewLoop;
using recurrence::Formula;

// Exporters give different lengths one name, so a loop over one sequence could
// become a layer over the whole of another. This infers types as if only the
// first mention of each symbol in a trip count were declared, and returns
// whether there were others. All other symbols stay trusted: a fused layer
// rejects batches that differ.
bool InferWithoutRepeats(Module& module) {
  std::vector<Dim> trips;
  ForEachNode(module, [&](const Node& node) {
    if (const auto loop = ViewLoop(node)) trips.push_back(loop->trips);
  });
  const std::vector<Dim> symbols = SymbolsIn(trips);
  std::vector<std::pair<Value*, Type>> declared;
  for (const auto& graph : module.entry_graphs()) {
    std::unordered_set<std::string_view> seen;
    for (Value* input : graph->inputs()) {
      const Type& type = input->declared_type();
      const Type reduced = type.MapDims([&](Dim dim) {
        if (!dim.is_symbol() || std::ranges::count(symbols, dim) == 0)
          return dim;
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

Pass::Result ReplaceLoops(const Formula& formula, PassContext& context) {
  Module& module = context.module();
  const bool has_repeats = InferWithoutRepeats(module);
  bool changed = false;
  const auto fuse = [&](Node& node, PassContext& context) -> Pass::Result {
    // The length of a new layer's result may be the next loop's trip count.
    if (changed) InferTypes(node);
    const std::optional<LoopView> loop = ViewLoop(node);
    if (!loop) return false;
    Pass::Result fused = ReplaceLoop(formula, node, *loop, context);
    changed |= fused.value_or(false);
    return fused;
  };
  Pass::Result result = Pass::OnEachNode("", fuse).Run(context);
  if (has_repeats) InferTypes(module);
  return result;
}

Pass::Result ReplaceSteps(const Formula& formula, PassContext& context) {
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
    return ReplaceUnrolled(formula, graph, bodies.contains(&graph), context);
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
  Formula formula;
  const absl::Status status =
      Attempt([&] { formula = Formula::From(recurrence); });
  const auto run =
      [=, name = recurrence.name](PassContext& context) -> Pass::Result {
    GRAPHIR_RETURN_IF_ERROR(Within(status, "recurrence ", name));
    for (const recurrence::Activation& each : formula.activations) {
      if (!context.explain() && !MayHaveOperator(context.module(), each.op))
        return false;
    }
    GRAPHIR_ASSIGN_OR_RETURN(const bool loops, ReplaceLoops(formula, context));
    GRAPHIR_ASSIGN_OR_RETURN(const bool steps, ReplaceSteps(formula, context));
    return loops || steps;
  };
  return Pass(std::move(name), run).KeepingTypes();
}

}  // namespace graphir
