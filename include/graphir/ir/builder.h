// Adds nodes at a fixed place in a graph.
//
//   Builder before(node);
//   Value* half = before.Constant(Tensor::Scalar(ElementType::kF32, 0.5));
//   node.SetInput(0, before.Call(ops::kMul, {node.input(0), half}));
//
// A builder writes exactly what it is told, and infers no types. A pass should
// change the graph through a Rewrite and its Emitter, which ask the target.

#ifndef GRAPHIR_IR_BUILDER_H_
#define GRAPHIR_IR_BUILDER_H_

#include <utility>
#include <vector>

#include "graphir/ir/graph.h"

#pragma GCC visibility push(default)
namespace graphir {

// It borrows its graph, which owns all that it creates.
class Builder {
 public:
  // Appends to `graph`.
  explicit Builder(Graph& graph) : graph_(&graph) {}
  // Inserts before `node`, which must stay in its graph while this is used.
  explicit Builder(Node& node) : graph_(&node.graph()), before_(&node) {}
  // Inserts between `node` and the node that now follows it, which must stay in
  // the graph while this is used.
  static Builder After(Node& node) {
    return node.next() ? Builder(*node.next()) : Builder(node.graph());
  }

  Graph& graph() const { return *graph_; }

  Node& Create(NodeSpec spec) const {
    return graph_->AddNode(std::move(spec), before_);
  }
  // Creates a node with one output, and returns that.
  Value* Call(Op op, std::vector<Value*> inputs,
              Attributes attributes = {}) const {
    return Create({op, std::move(inputs), std::move(attributes)}).output(0);
  }
  Value* Constant(Tensor data) const {
    return &graph_->AddConstant(std::move(data));
  }

 private:
  Graph* graph_;
  Node* before_ = nullptr;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_BUILDER_H_
