// A list of nodes in the order they run, with inputs, constants and outputs.
//
//   for (Node& node : graph.nodes()) {
//     if (node.is_dead()) node.Erase();  // Safe while iterating.
//   }

#ifndef GRAPHIR_IR_GRAPH_H_
#define GRAPHIR_IR_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ir/list.h"
#include "graphir/ir/node.h"
#include "graphir/ir/notes.h"
#include "graphir/ir/value.h"

#pragma GCC visibility push(default)
namespace graphir {

class Function;
class Module;
namespace internal {
struct ModuleCore;
}

// An output has a name and a declared type of its own, so the interface stays
// as it is whatever value comes to be returned. Its graph owns it.
class GraphOutput : public Annotated {
 public:
  Value& value() const { return *use_.value(); }
  void set_value(Value& value) { use_.Set(&value); }

  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  // If unknown, export writes the value's inferred type.
  const Type& declared_type() const { return declared_type_; }
  void set_declared_type(const Type& type) {
    declared_type_ = type.WithoutFormulas();
  }

 private:
  friend class Graph;
  explicit GraphOutput(Value& value)
      : use_(nullptr, 0, &value), name_(value.name()) {}

  Use use_;
  std::string name_;
  Type declared_type_;
};

// An entry graph, the body of a function, or a region of a node. Each value is
// defined before its uses, here or in an enclosing graph.
//
// Its module, function or node owns it, and it owns its inputs, constants,
// nodes and outputs. Adding a value or a node invalidates no pointer to
// another.
class Graph : public Annotated {
 public:
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  Module& module() const;
  // The function that it is, or is nested in, the body of; else null.
  Function* function() const { return function_; }
  // The node that it is a region of; else null.
  Node* parent() const { return parent_; }
  // The version of `domain` that its nodes are written in, if imported.
  std::optional<int64_t> opset(std::string_view domain = "") const;

  // The span lasts until an input is added or erased.
  std::span<Value* const> inputs() const { return inputs_; }
  Value& AddInput(std::string name, Type type = {});
  // Destroys these inputs, which must be dead, and renumbers the others.
  // O(inputs).
  void EraseInputs(std::span<Value* const> dead);

  // A range like that of nodes().
  auto constants() const {
    return internal::ListRange<Value>(constants_.first);
  }
  size_t num_constants() const { return constants_.size; }
  Value& AddConstant(Tensor data, std::string name = "");
  Value& AddConstant(SparseTensor data, std::string name = "");
  // Destroys a dead constant of this graph. O(1).
  void EraseConstant(Value& constant);

  // Only this graph's nodes; see walk.h for nested ones. A forward range with
  // empty(), which reads one node ahead: a loop may erase the current node and
  // those before it, but not the next, and does not see one that is inserted
  // right after the current. Do not keep the range across changes.
  auto nodes() const { return internal::ListRange<Node>(nodes_.first); }
  auto reversed_nodes() const {
    return internal::ListRange<Node, true>(nodes_.last);
  }
  size_t num_nodes() const { return nodes_.size; }
  // Appends if `before` is null. Amortised O(1), apart from an occasional local
  // renumbering that keeps Node::IsBefore O(1).
  Node& AddNode(NodeSpec spec, Node* before = nullptr);

  // Adding or erasing an output invalidates the spans, and references to the
  // other outputs.
  std::span<const GraphOutput> outputs() const { return outputs_; }
  std::span<GraphOutput> outputs() { return outputs_; }
  // The output takes the value's present name.
  GraphOutput& AddOutput(Value& value);
  void EraseOutput(size_t index);

  // An empty graph outside the module's structure, whose nodes may use this
  // graph's values: a place to build what may never be committed. The caller
  // owns it, and it must not outlive this graph. Its nodes take ids and show in
  // use lists, so filling or destroying it changes the module.
  std::unique_ptr<Graph> CreateDetached() const;
  // Moves all nodes and constants of `other` here, before `before` or else to
  // the end. Pointers to them stay valid. Both graphs must be of one module,
  // and within the same function or none.
  void Splice(Graph& other, Node* before);

 private:
  friend class Function;
  friend class Module;
  friend class Node;
  friend class Value;

  Graph(internal::ModuleCore* core, Function* function)
      : core_(core), function_(function) {}
  Value& AddEmptyConstant(std::string name);
  void Adopt(Node& node, Node* before);
  void Insert(Node& node, Node* before);

  internal::ModuleCore* core_;
  Function* function_;
  Node* parent_ = nullptr;
  std::string name_;
  std::vector<Value*> inputs_;
  internal::List<Value> constants_;
  internal::List<Node> nodes_;
  std::vector<GraphOutput> outputs_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_GRAPH_H_
