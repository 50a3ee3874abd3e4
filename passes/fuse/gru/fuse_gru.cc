#include "graphir/passes/fuse_gru.h"

#include <optional>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/loop_view.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "passes/fuse/gru/sequences.h"

namespace graphir {
namespace {

using experimental::LoopView;
using experimental::ViewLoop;

bool HasGates(const Module& module) {
  bool has_sigmoid = false;
  bool has_tanh = false;
  ForEachNode(module, [&](const Node& node) {
    const Op op = StandardOp(node);
    has_sigmoid |= op == ops::kSigmoid;
    has_tanh |= op == ops::kTanh;
  });
  return has_sigmoid && has_tanh;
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
// become a GRU over the whole of another. This infers types as if only the
// first mention of each of `symbols` were declared, and returns whether there
// were others. All other symbols stay trusted: a GRU rejects batches that
// differ.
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

Pass::Result FuseLoops(PassContext& context) {
  Module& module = context.module();
  const bool has_repeats =
      InferWithoutRepeats(SymbolsOfTripCounts(module), module);
  bool changed = false;
  const auto fuse = [&](Node& node, PassContext& context) -> Pass::Result {
    // The length of a new GRU's result may be the next loop's trip count.
    if (changed) InferTypes(node);
    const std::optional<LoopView> loop = ViewLoop(node);
    if (!loop) return false;
    Pass::Result fused = gru::FuseLoop(node, *loop, context);
    changed |= fused.value_or(false);
    return fused;
  };
  Pass::Result result = Pass::OnEachNode("", fuse).Run(context);
  if (has_repeats) InferTypes(module);
  return result;
}

Pass::Result FuseSteps(PassContext& context) {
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
    return gru::FuseUnrolled(graph, bodies.contains(&graph), context);
  };
  return Pass::OnEachGraph("", fuse).Run(context);
}

Pass::Result FuseGrus(PassContext& context) {
  GRAPHIR_ASSIGN_OR_RETURN(
      const bool shortened,
      Pass::OnEachNode("", gru::TakeLastState).Run(context));
  if (!context.explain() && !HasGates(context.module())) return shortened;
  GRAPHIR_ASSIGN_OR_RETURN(const bool loops, FuseLoops(context));
  GRAPHIR_ASSIGN_OR_RETURN(const bool steps, FuseSteps(context));
  return shortened || loops || steps;
}

}  // namespace

Pass FuseGru() { return Pass("fuse-gru", FuseGrus).KeepingTypes(); }

}  // namespace graphir
