#include "graphir/passes/fuse_gru.h"

#include <optional>
#include <unordered_set>

#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/loop_view.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "passes/gru/loop.h"
#include "passes/gru/unrolled.h"

namespace graphir {
namespace {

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

Pass::Result FuseLoops(PassContext& context) {
  bool changed = false;
  const auto fuse = [&](Node& node, PassContext& context) -> Pass::Result {
    // A GRU tells the length of its result, which the next layer may count.
    if (changed) InferTypes(node);
    const std::optional<LoopView> loop = ViewLoop(node);
    if (!loop) return false;
    Pass::Result fused = gru::FuseLoop(node, *loop, context);
    changed |= fused.value_or(false);
    return fused;
  };
  return Pass::OnEachNode("", fuse).Run(context);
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

}  // namespace

Pass FuseGru() {
  const auto run = [](PassContext& context) -> Pass::Result {
    if (!context.explain() && !HasGates(context.module())) return false;
    GRAPHIR_ASSIGN_OR_RETURN(const bool loops, FuseLoops(context));
    GRAPHIR_ASSIGN_OR_RETURN(const bool steps, FuseSteps(context));
    return loops || steps;
  };
  return Pass("fuse-gru", run).KeepingTypes();
}

}  // namespace graphir
