#include "graphir/passes/fuse_gru.h"

#include <optional>
#include <unordered_set>

#include "graphir/ir/walk.h"
#include "graphir/ops/loop_view.h"
#include "graphir/support/status.h"
#include "passes/gru/loop.h"
#include "passes/gru/unrolled.h"

namespace graphir {
namespace {

Pass::Result FuseLoops(PassContext& context) {
  const auto fuse = [](Node& node, PassContext& context) -> Pass::Result {
    const std::optional<LoopView> loop = ViewLoop(node);
    return loop ? gru::FuseLoop(node, *loop, context) : false;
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
    GRAPHIR_ASSIGN_OR_RETURN(const bool loops, FuseLoops(context));
    GRAPHIR_ASSIGN_OR_RETURN(const bool steps, FuseSteps(context));
    return loops || steps;
  };
  return Pass("fuse-gru", run).KeepingTypes();
}

}  // namespace graphir
