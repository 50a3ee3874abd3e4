#include "graphir/ir/node.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graphir/ir/graph.h"
#include "graphir/support/status.h"
#include "lib/ir/module_core.h"
#include "lib/support/quote.h"

namespace graphir {

Node::Node(Graph& graph, NodeSpec spec)
    : op_(spec.op),
      id_(graph.core_->nodes_by_id.size()),
      graph_(&graph),
      attributes_(std::move(spec.attributes)),
      uses_(&graph.core_->arena) {
  graph.core_->nodes_by_id.push_back(nullptr);
  SetInputs(spec.inputs);
  outputs_.Reserve(spec.num_outputs);
  for (size_t i = 0; i < spec.num_outputs; ++i) AddOutput();
  ++graph.core_->num_nodes_by_op[op_];
  // Only now can no allocation fail.
  graph.core_->nodes_by_id[id_] = this;
  ++graph.core_->num_nodes;
}

Node::~Node() {
  graph_->core_->num_regions -= regions_.size();
  regions_.clear();
  uses_.clear();
  for (Value* output : outputs_) {
    if (output) output->Destroy();
  }
  graph_->core_->nodes_by_id[id_] = nullptr;
  --graph_->core_->num_nodes;
  --graph_->core_->num_nodes_by_op.find(op_)->second;
}

void Node::set_op(Op op) {
  ++graph_->core_->num_nodes_by_op[op];
  --graph_->core_->num_nodes_by_op[std::exchange(op_, op)];
}

void Node::Destroy() {
  internal::Arena& arena = graph_->core_->arena;
  this->~Node();
  arena.deallocate(this, sizeof(Node));
}

void Node::SetInput(size_t index, Value* value) {
  while (inputs_.size() <= index) {
    inputs_.Reserve(inputs_.size() + 1);
    uses_.push_back(Use(this, inputs_.size(), nullptr));
    inputs_.Resize(uses_.size());
  }
  uses_[index].Set(value);
}

void Node::SetInputs(const std::vector<Value*>& values) {
  inputs_.Resize(values.size());
  std::ranges::copy(values, inputs_.begin());
  uses_.clear();
  uses_.reserve(inputs_.size());
  for (Value* value : inputs_) uses_.push_back(Use(this, uses_.size(), value));
}

Value& Node::AddOutput() {
  const size_t index = outputs_.size();
  outputs_.Reserve(index + 1);
  Value* output = Value::Create(Value::Kind::kResult, *graph_, this, index);
  outputs_.Resize(index + 1);
  outputs_[index] = output;
  return *output;
}

void Node::OmitOutput(size_t index) {
  GRAPHIR_CHECK(index < outputs_.size());
  GRAPHIR_CHECK(!outputs_[index] || outputs_[index]->is_dead());
  if (Value* output = std::exchange(outputs_[index], nullptr))
    output->Destroy();
}

void Node::EraseOutput(size_t index) {
  OmitOutput(index);
  std::shift_left(outputs_.begin() + index, outputs_.end(), 1);
  outputs_.Resize(outputs_.size() - 1);
  for (size_t i = index; i < outputs_.size(); ++i) {
    if (outputs_[i]) outputs_[i]->index_ = i;
  }
}

Graph& Node::AddRegion() {
  std::unique_ptr<Graph> region = graph_->CreateDetached();
  region->parent_ = this;
  regions_.push_back(std::move(region));
  ++graph_->core_->num_regions;
  return *regions_.back();
}

Graph& Node::AddRegion(std::string_view attribute) {
  Graph& region = AddRegion();
  attributes_.Set(attribute, &region);
  return region;
}

Graph* Node::region(std::string_view attribute) const {
  Graph* const* region = attributes_.Get<Graph*>(attribute);
  return region ? *region : nullptr;
}

bool Node::IsBefore(const Node& other) const {
  GRAPHIR_CHECK(graph_ == other.graph_);
  return order_ < other.order_;
}

void Node::MoveBefore(Node& other) {
  if (&other != this) other.graph_->Adopt(*this, &other);
}

void Node::MoveToEnd(Graph& graph) { graph.Adopt(*this, nullptr); }

void Node::Erase() {
  GRAPHIR_CHECK(is_dead());
  graph_->nodes_.Remove(*this);
  Destroy();
}

std::string Describe(const Node& node) {
  std::string op = node.op().ToString();
  if (!node.name().empty()) return absl::StrCat(op, " ", Quote(node.name()));
  for (const Value* output : node.outputs()) {
    if (output) return absl::StrCat(op, " ", Describe(*output));
  }
  return op;
}

}  // namespace graphir
