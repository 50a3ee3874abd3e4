#include "graphir/ir/walk.h"

#include <algorithm>
#include <string>
#include <utility>

#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

void ForEachRoot(const Module& module,
                 const std::function<void(Graph&)>& visit) {
  for (const auto& graph : module.entry_graphs()) visit(*graph);
  for (const auto& function : module.functions()) {
    for (const auto& graph : function->graphs()) visit(*graph);
  }
}

bool IsDefinedWithin(const Value& value, const Node& node) {
  const Node* parent = value.graph().parent();
  while (parent && parent != &node) parent = parent->graph().parent();
  return parent != nullptr;
}

// Sorts `items` topologically. It does not recurse, as chains can be long.
// `needs(item, add)` calls `add` with each item that must come first.
template <typename T, typename Needs, typename Name>
absl::StatusOr<std::vector<T*>> DependencyOrder(const std::vector<T*>& items,
                                                Needs needs, Name name) {
  enum class Mark : uint8_t { kNew, kOpen, kDone };
  struct Step {
    T* item;
    bool leaving;
  };
  HashMap<T*, Mark> marks;
  std::vector<T*> order;
  std::vector<T*> path;
  std::vector<Step> stack;
  for (auto it = items.rbegin(); it != items.rend(); ++it) {
    stack.push_back({*it, false});
  }
  while (!stack.empty()) {
    const Step step = stack.back();
    stack.pop_back();
    Mark& mark = marks[step.item];
    if (step.leaving) {
      mark = Mark::kDone;
      path.pop_back();
      order.push_back(step.item);
    } else if (mark == Mark::kOpen) {
      constexpr ptrdiff_t kMostNamed = 8;
      const auto first = std::ranges::find(path, step.item);
      const auto last = first + std::min(path.end() - first, kMostNamed);
      std::string text;
      for (auto it = first; it != last; ++it) text += name(**it) + " -> ";
      return Invalid(text, last == path.end() ? "" : "... -> ",
                     name(*step.item));
    } else if (mark == Mark::kNew) {
      mark = Mark::kOpen;
      path.push_back(step.item);
      stack.push_back({step.item, true});
      const auto size = std::ssize(stack);
      needs(*step.item, [&](T* needed) { stack.push_back({needed, false}); });
      std::reverse(stack.begin() + size, stack.end());
    }
  }
  return order;
}

}  // namespace

void ForEachGraph(Graph& root, const std::function<void(Graph&)>& visit) {
  visit(root);
  if (root.module().num_regions() == 0) return;
  for (const Node& node : root.nodes()) {
    for (const auto& region : node.regions()) ForEachGraph(*region, visit);
  }
}

void ForEachGraph(const Module& module,
                  const std::function<void(Graph&)>& visit) {
  ForEachRoot(module, [&](Graph& root) { ForEachGraph(root, visit); });
}

void ForEachNode(Graph& root, const std::function<void(Node&)>& visit) {
  for (Node& node : root.nodes()) {
    for (const auto& region : node.regions()) ForEachNode(*region, visit);
    visit(node);
  }
}

void ForEachNode(const Module& module,
                 const std::function<void(Node&)>& visit) {
  ForEachRoot(module, [&](Graph& root) { ForEachNode(root, visit); });
}

std::vector<Value*> ValuesOf(const Graph& graph) {
  std::vector<Value*> values(graph.inputs().begin(), graph.inputs().end());
  for (Value& constant : graph.constants()) values.push_back(&constant);
  for (const Node& node : graph.nodes())
    values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  std::erase(values, nullptr);
  return values;
}

void ForEachOperand(const Node& node,
                    const std::function<void(Value&)>& visit) {
  for (Value* input : node.inputs()) {
    if (input) visit(*input);
  }
  const auto visit_if_captured = [&](Value* value) {
    if (value && !IsDefinedWithin(*value, node)) visit(*value);
  };
  for (const auto& region : node.regions()) {
    ForEachGraph(*region, [&](Graph& graph) {
      for (const Node& inner : graph.nodes()) {
        std::ranges::for_each(inner.inputs(), visit_if_captured);
      }
      for (const GraphOutput& output : graph.outputs()) {
        visit_if_captured(&output.value());
      }
    });
  }
}

void ForEachCallee(const Node& node,
                   const std::function<void(Function&)>& visit) {
  const Module& module = node.graph().module();
  if (module.functions().empty()) return;
  const auto visit_if_defined = [&](Op op) {
    if (Function* callee = module.FindFunction(op)) visit(*callee);
  };
  visit_if_defined(node.op());
  for (const NamedAttribute& attribute : node.attributes()) {
    for (const FunctionRef& callee : attribute.value.functions()) {
      visit_if_defined(callee.op);
    }
  }
}

absl::StatusOr<std::vector<Function*>> CalleesFirst(const Module& module) try {
  std::vector<Function*> functions;
  for (const auto& function : module.functions()) {
    functions.push_back(function.get());
  }
  auto order = DependencyOrder(
      functions,
      [&](const Function& caller, const auto& add) {
        for (const auto& graph : caller.graphs()) {
          ForEachNode(*graph, [&](const Node& node) {
            ForEachCallee(node, [&](Function& callee) { add(&callee); });
          });
        }
      },
      [](const Function& function) { return function.op().ToString(); });
  return Within(std::move(order), "functions call each other in a cycle");
} catch (...) {
  return CaughtException();
}

absl::Status SortNodes(Graph& graph) try {
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) nodes.push_back(&node);
  const auto order = DependencyOrder(
      nodes,
      [&](const Node& node, const auto& add) {
        ForEachOperand(node, [&](const Value& value) {
          if (value.producer() && &value.graph() == &graph) {
            add(value.producer());
          }
        });
      },
      [](const Node& node) { return Describe(node); });
  GRAPHIR_RETURN_IF_ERROR(
      Within(order.status(), "nodes need each other in a cycle"));
  for (Node* node : *order) node->MoveToEnd(graph);
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
