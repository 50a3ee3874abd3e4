// One application of an operator.
//
//   if (node.op() == ops::kIdentity) {
//     node.output(0)->ReplaceAllUsesWith(*node.input(0));
//     node.Erase();
//   }

#ifndef GRAPHIR_IR_NODE_H_
#define GRAPHIR_IR_NODE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ir/attribute.h"
#include "graphir/ir/inline_list.h"
#include "graphir/ir/list.h"
#include "graphir/ir/notes.h"
#include "graphir/ir/op.h"
#include "graphir/ir/value.h"

#pragma GCC visibility push(default)
namespace graphir {

class Graph;

// A node before it exists. It borrows its inputs, and is in no use list.
struct NodeSpec {
  Op op;
  std::vector<Value*> inputs = {};  // Null for an omitted optional input.
  Attributes attributes = {};
  size_t num_outputs = 1;
};

// Its graph owns it, and it owns its outputs and regions. Pointers borrow, and
// stay valid until it, or a node that encloses it, is erased. Across the IR
// `const` is shallow: a const node gives mutable neighbours. A reference to a
// name, a type or notes lasts until that is set, or its holder is erased.
class Node : public Annotated {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  Op op() const { return op_; }
  void set_op(Op op);

  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  // Small and never reused within the module: an index for side tables, and a
  // weak handle through Module::FindNode.
  uint32_t id() const { return id_; }

  // An omitted optional input or output is null, and so is one past the end.
  // The spans last until the number of inputs or outputs changes.
  std::span<Value* const> inputs() const {
    return {inputs_.begin(), inputs_.size()};
  }
  std::span<Value* const> outputs() const {
    return {outputs_.begin(), outputs_.size()};
  }
  Value* input(size_t index) const {
    return index < inputs_.size() ? inputs_[index] : nullptr;
  }
  Value* output(size_t index) const {
    return index < outputs_.size() ? outputs_[index] : nullptr;
  }

  // O(1). An index past the end adds omitted inputs up to it.
  void SetInput(size_t index, Value* value);
  void SetInputs(const std::vector<Value*>& values);

  Value& AddOutput();
  // Both destroy the output, which must be dead. Omitting leaves its slot
  // empty; erasing moves the later outputs down.
  void OmitOutput(size_t index);
  void EraseOutput(size_t index);

  const Attributes& attributes() const { return attributes_; }
  Attributes& attributes() { return attributes_; }

  // Adds an empty nested graph and sets `attribute` to it. Its nodes may use
  // any value that this node could.
  Graph& AddRegion(std::string_view attribute);
  // The same, but the caller must put it into exactly one attribute.
  Graph& AddRegion();
  // The span lasts until AddRegion; the regions, as long as the node.
  std::span<const std::unique_ptr<Graph>> regions() const { return regions_; }
  // Null unless `attribute` is a graph.
  Graph* region(std::string_view attribute) const;

  Graph& graph() const { return *graph_; }
  // Null at the ends of the graph.
  Node* previous() const { return previous_; }
  Node* next() const { return next_; }
  // O(1). Both must be in one graph.
  bool IsBefore(const Node& other) const;

  // Moves it within its graph, or to another graph of the same entry graph or
  // function. The caller keeps definitions ahead of their uses. Pointers stay
  // valid.
  void MoveBefore(Node& other);
  void MoveToEnd(Graph& graph);

  // Whether every output is dead or omitted.
  bool is_dead() const {
    return std::ranges::none_of(outputs(), [](const Value* output) {
      return output && !output->is_dead();
    });
  }
  // Destroys the node with its regions and its outputs, which must be dead.
  // O(inputs + outputs), plus what its regions hold.
  void Erase();

 private:
  friend class Graph;
  friend class Use;
  friend struct internal::List<Node>;

  Node(Graph& graph, NodeSpec spec);
  ~Node();
  void Destroy();

  // What a walk reads comes first, so that it takes few cache lines.
  Op op_;
  Node* next_ = nullptr;
  Node* previous_ = nullptr;
  uint32_t id_;
  std::vector<std::unique_ptr<Graph>> regions_;
  Graph* graph_;
  internal::InlineList<Value, 3> inputs_;
  internal::InlineList<Value, 1> outputs_;
  Attributes attributes_;
  uint64_t order_ = 0;
  std::pmr::vector<Use> uses_;  // One for each input.
  std::string name_;
};

// For messages: the operator, with the node's name or else its first output.
std::string Describe(const Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_NODE_H_
