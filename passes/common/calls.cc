#include "passes/common/calls.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "passes/common/hash_tables.h"

namespace graphir {
namespace {

using Bulks = HashMap<const Function*, Bulk>;

Bulk BulkOf(const Graph& graph, const Bulks& functions) {
  Bulk bulk{.constants = static_cast<double>(graph.num_constants())};
  const auto add = [&](const Bulk& part) {
    bulk.nodes += part.nodes;
    bulk.constants += part.constants;
    bulk.copies += part.copies;
    bulk.call_depth = std::max(bulk.call_depth, part.call_depth);
    bulk.region_depth = std::max(bulk.region_depth, part.region_depth);
  };
  for (const Node& node : graph.nodes()) {
    ++bulk.nodes;
    for (const auto& region : node.regions()) {
      Bulk nested = BulkOf(*region, functions);
      ++nested.region_depth;
      add(nested);
    }
    ForEachCallee(node, [&](const Function& callee) {
      Bulk called = functions.at(&callee);
      ++called.call_depth;
      called.copies = called.nodes + called.constants;
      // The condition of a WHILE is copied twice.
      const auto* test = node.attributes().Get<FunctionRef>("cond_subgraph");
      if (test && test->op == callee.op()) add(called);
      add(called);
    });
  }
  return bulk;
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

std::optional<Bulk> BulkOnceInlined(const Module& module) {
  const auto order = CalleesFirst(module);
  if (!order.ok()) return std::nullopt;
  Bulks functions;
  for (const Function* function : *order)
    functions.emplace(function, BulkOf(function->body(), functions));
  Bulk most;
  for (const auto& graph : module.entry_graphs()) {
    const Bulk bulk = BulkOf(*graph, functions);
    most = {std::max(most.nodes, bulk.nodes),
            std::max(most.constants, bulk.constants),
            std::max(most.copies, bulk.copies),
            std::max(most.call_depth, bulk.call_depth),
            std::max(most.region_depth, bulk.region_depth)};
  }
  return most;
}

}  // namespace graphir
