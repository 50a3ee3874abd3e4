#include "bindings/python/native/handles.h"

#include <algorithm>

namespace graphir::python {
namespace {

template <typename T>
T& Alive(T* object, const std::string& what) {
  if (!object) throw StaleHandleError("the " + what + " has been erased");
  return *object;
}

}  // namespace

Node& NodeHandle::Get() const { return Alive(Find(), "node"); }

GraphHandle::GraphHandle(ModelPtr model, const Graph& graph)
    : Handle(std::move(model), reinterpret_cast<uintptr_t>(&graph)) {
  if (graph.parent()) {
    parent_ = graph.parent()->id();
  } else if (graph.function()) {
    function_ = graph.function()->op();
  }
}

Graph* GraphHandle::Find() const {
  const Module& module = model_->Read();
  std::span<const std::unique_ptr<Graph>> candidates;
  if (parent_) {
    if (const Node* node = module.FindNode(*parent_))
      candidates = node->regions();
  } else if (function_) {
    if (const Function* function = module.FindFunction(*function_))
      candidates = function->graphs();
  } else {
    candidates = module.entry_graphs();
  }
  for (const auto& graph : candidates) {
    if (reinterpret_cast<uintptr_t>(graph.get()) == id_) return graph.get();
  }
  return nullptr;
}

Graph& GraphHandle::Get() const { return Alive(Find(), "graph"); }

ValueHandle::ValueHandle(const ModelPtr& model, Value& value)
    : Handle(model, value.id()),
      graph_(model, value.graph()),
      is_result_(value.producer() != nullptr) {
  Remember(value);
}

void ValueHandle::Remember(Value& value) const {
  value_ = &value;
  epoch_ = model_->epoch();
  if (is_result_) {
    witness_ = value.producer()->id();
    index_ = value.index();
    return;
  }
  for (const Use& use : value.uses()) {
    if (!use.user()) continue;
    witness_ = use.user()->id();
    index_ = use.index();
    return;
  }
}

Value* ValueHandle::Search() const {
  const auto is_it = [&](const Value* value) {
    return value && value->id() == id_;
  };
  const auto among = [&](std::span<Value* const> values) -> Value* {
    if (index_ < values.size() && is_it(values[index_])) return values[index_];
    const auto it = std::ranges::find_if(values, is_it);
    return it == values.end() ? nullptr : *it;
  };
  const Node* node = witness_ ? model_->Read().FindNode(*witness_) : nullptr;
  if (is_result_) return node ? among(node->outputs()) : nullptr;
  if (Value* value = node ? among(node->inputs()) : nullptr) return value;
  const Graph* graph = graph_.Find();
  if (!graph) return nullptr;
  for (Value& constant : graph->constants()) {
    if (is_it(&constant)) return &constant;
  }
  return among(graph->inputs());
}

Value* ValueHandle::Find() const {
  model_->Read();
  if (epoch_ == model_->epoch()) return value_;
  Value* value = Search();
  if (value) Remember(*value);
  return value;
}

Value& ValueHandle::Get() const { return Alive(Find(), "value"); }

Value& ValueHandle::GetIn(const ModelPtr& model) const {
  if (model != model_)
    throw Error(Describe(Get()) + " belongs to another module");
  return Get();
}

}  // namespace graphir::python
