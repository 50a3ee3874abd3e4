#include "passes/common/calls.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

using SizeByFunction = HashMap<const Function*, InlinedSize>;

InlinedSize InlinedSizeOf(const Graph& graph, const SizeByFunction& functions) {
  InlinedSize inlined{.constants = static_cast<double>(graph.num_constants())};
  const auto add = [&](const InlinedSize& part) {
    inlined.nodes += part.nodes;
    inlined.constants += part.constants;
    inlined.copies += part.copies;
    inlined.call_depth = std::max(inlined.call_depth, part.call_depth);
    inlined.region_depth = std::max(inlined.region_depth, part.region_depth);
  };
  for (const Node& node : graph.nodes()) {
    ++inlined.nodes;
    for (const auto& region : node.regions()) {
      InlinedSize nested = InlinedSizeOf(*region, functions);
      ++nested.region_depth;
      add(nested);
    }
    ForEachCallee(node, [&](const Function& callee) {
      InlinedSize called = functions.at(&callee);
      ++called.call_depth;
      called.copies = called.nodes + called.constants;
      // The condition of a WHILE is copied twice.
      const auto* test = node.attributes().Get<FunctionRef>("cond_subgraph");
      if (test && test->op == callee.op()) add(called);
      add(called);
    });
  }
  return inlined;
}

}  // namespace

std::vector<const Function*> CalledFunctions(const Module& module) {
  std::vector<const Function*> called;
  HashSet<const Function*> seen;
  const auto add_callees = [&](const Node& node) {
    ForEachCallee(node, [&](const Function& callee) {
      if (seen.insert(&callee).second) called.push_back(&callee);
    });
  };
  for (const auto& graph : module.entry_graphs())
    ForEachNode(*graph, add_callees);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < called.size(); ++i)
    ForEachNode(called[i]->body(), add_callees);
  return called;
}

std::optional<InlinedSize> SizeOnceInlined(const Module& module) {
  const auto order = CalleesFirst(module);
  if (!order.ok()) return std::nullopt;
  SizeByFunction functions;
  for (const Function* function : *order)
    functions.emplace(function, InlinedSizeOf(function->body(), functions));
  InlinedSize most;
  for (const auto& graph : module.entry_graphs()) {
    const InlinedSize inlined = InlinedSizeOf(*graph, functions);
    most = {std::max(most.nodes, inlined.nodes),
            std::max(most.constants, inlined.constants),
            std::max(most.copies, inlined.copies),
            std::max(most.call_depth, inlined.call_depth),
            std::max(most.region_depth, inlined.region_depth)};
  }
  return most;
}

}  // namespace graphir
