// Traversals that reach nested regions. Their order is deterministic.
//
//   ForEachNode(module, [&](Node& node) { ++counts[node.op()]; });

#ifndef GRAPHIR_IR_WALK_H_
#define GRAPHIR_IR_WALK_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// Visits each graph before the regions within it; entry graphs come before
// functions. `visit` may change the graph that it is given in any way, but not
// the module's lists of entry graphs and functions.
void ForEachGraph(Graph& root, const std::function<void(Graph&)>& visit);
void ForEachGraph(const Module& module,
                  const std::function<void(Graph&)>& visit);

// Visits nodes in the order they run, each after the nodes in its regions.
// `visit` may erase the node that it is given, and earlier ones. It must not
// erase or move the next node, or one that encloses the given one.
void ForEachNode(Graph& root, const std::function<void(Node&)>& visit);
void ForEachNode(const Module& module, const std::function<void(Node&)>& visit);

// The inputs, constants and node results of `graph`, in that order. Regions are
// not entered.
std::vector<Value*> ValuesOf(const Graph& graph);

// Visits all that `node` needs from outside itself: its inputs, and what its
// regions capture. A value comes once for each use. `visit` must not change the
// node.
void ForEachOperand(const Node& node, const std::function<void(Value&)>& visit);

// Visits the function that `node` calls, and those that its attributes refer
// to. Regions are not entered.
void ForEachCallee(const Node& node,
                   const std::function<void(Function&)>& visit);

// The module's functions, each after its callees. Fails on recursion. The
// module still owns them.
absl::StatusOr<std::vector<Function*>> CalleesFirst(const Module& module);

// Moves each node of `graph` after the nodes that it needs, and otherwise keeps
// their order. Fails on a cycle, and names it. Regions are not entered.
absl::Status SortNodes(Graph& graph);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_WALK_H_
