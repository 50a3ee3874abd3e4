#include "graphir/ir/graph.h"

#include "graphir/ir/function.h"
#include "graphir/ir/module.h"
#include "graphir/support/status.h"
#include "lib/ir/module_core.h"

namespace graphir {
namespace {

// The gap between the order numbers of appended nodes.
constexpr uint64_t kOrderStride = uint64_t{1} << 31;

}  // namespace

Graph::~Graph() {
  outputs_.clear();
  for (Node& node : reversed_nodes()) node.Destroy();
  for (Value& constant : constants()) constant.Destroy();
  for (Value* input : inputs_) input->Destroy();
}

Module& Graph::module() const { return *core_->module; }

std::optional<int64_t> Graph::opset(std::string_view domain) const {
  if (function_) {
    if (auto version = function_->opsets().Find(domain)) return version;
  }
  return module().opsets().Find(domain);
}

Value& Graph::AddInput(std::string name, Type type) {
  // The list grows first, so that a failure loses no value.
  if (inputs_.size() == inputs_.capacity())
    inputs_.reserve(2 * inputs_.size() + 1);
  Value& input = *inputs_.emplace_back(
      Value::Create(Value::Kind::kInput, *this, nullptr, inputs_.size()));
  input.set_name(std::move(name));
  input.set_declared_type(type);
  input.set_type(std::move(type));
  return input;
}

void Graph::EraseInputs(std::span<Value* const> dead) {
  // The span may be a part of the list that changes here.
  for (Value* input : std::vector(dead.begin(), dead.end())) {
    GRAPHIR_CHECK(input->index() < inputs_.size() &&
                  inputs_[input->index()] == input && input->is_dead());
    inputs_[input->index()] = nullptr;
    input->Destroy();
  }
  std::erase(inputs_, nullptr);
  for (uint32_t i = 0; i < inputs_.size(); ++i) inputs_[i]->index_ = i;
}

Value& Graph::AddEmptyConstant(std::string name) {
  auto* constant = Value::Create(Value::Kind::kConstant, *this, nullptr, 0);
  constant->set_name(std::move(name));
  constants_.Insert(*constant, nullptr);
  return *constant;
}

Value& Graph::AddConstant(Tensor data, std::string name) {
  Value& constant = AddEmptyConstant(std::move(name));
  constant.set_initializer(std::move(data));
  return constant;
}

Value& Graph::AddConstant(SparseTensor data, std::string name) {
  Value& constant = AddEmptyConstant(std::move(name));
  constant.set_initializer(std::move(data));
  return constant;
}

void Graph::EraseConstant(Value& constant) {
  GRAPHIR_CHECK(constant.kind() == Value::Kind::kConstant &&
                constant.graph_ == this && constant.is_dead());
  constants_.Remove(constant);
  constant.Destroy();
}

Node& Graph::AddNode(NodeSpec spec, Node* before) {
  void* block = core_->arena.allocate(sizeof(Node));
  Node* node = nullptr;
  try {
    node = new (block) Node(*this, std::move(spec));
  } catch (...) {
    core_->arena.deallocate(block, sizeof(Node));
    throw;
  }
  Insert(*node, before);
  return *node;
}

GraphOutput& Graph::AddOutput(Value& value) {
  return outputs_.emplace_back(GraphOutput(value));
}

void Graph::EraseOutput(size_t index) {
  GRAPHIR_CHECK(index < outputs_.size());
  outputs_.erase(outputs_.begin() + static_cast<ptrdiff_t>(index));
}

std::unique_ptr<Graph> Graph::CreateDetached() const {
  return std::unique_ptr<Graph>(new Graph(core_, function_));
}

void Graph::Splice(Graph& other, Node* before) {
  GRAPHIR_CHECK(&other != this && other.core_ == core_);
  for (Value& constant : other.constants()) {
    other.constants_.Remove(constant);
    constant.graph_ = this;
    constants_.Insert(constant, nullptr);
  }
  for (Node& node : other.nodes()) Adopt(node, before);
}

void Graph::Adopt(Node& node, Node* before) {
  GRAPHIR_CHECK(node.graph_->core_ == core_ &&
                node.graph_->function_ == function_);
  node.graph_->nodes_.Remove(node);
  node.graph_ = this;
  Insert(node, before);
}

// Order maintenance after Dietz and Sleator: spread out the first k nodes from
// this one, for the least k that finds more than k² numbers free.
void Graph::Insert(Node& node, Node* before) {
  GRAPHIR_CHECK(!before || before->graph_ == this);
  nodes_.Insert(node, before);
  const uint64_t low = node.previous_ ? node.previous_->order_ : 0;
  uint64_t slots = 2;
  const Node* end = node.next_;
  for (; end && end->order_ - low < slots * slots; end = end->next_) ++slots;
  const uint64_t stride = end ? (end->order_ - low) / slots : kOrderStride;
  uint64_t order = low;
  for (Node* each = &node; each != end; each = each->next_) {
    each->order_ = order += stride;
  }
}

}  // namespace graphir
