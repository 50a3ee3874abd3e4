#include "bindings/python/native/handles.h"

#include <algorithm>

#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/views.h"

namespace graphir::python {
namespace {

constexpr size_t kMostOperands = 1 << 16;

template <typename T>
T& Alive(T* object, const std::string& what) {
  if (!object) throw StaleHandleError("the " + what + " has been erased");
  return *object;
}

void RequireUnpinned(const Value& value) {
  if (!value.is_pinned()) return;
  throw Error(Describe(value) +
              " must stay as it is: the model's annotations name it");
}

// Inference reads types, and the elements of constants and shape tensors.
bool InfersAlike(const Value* a, const Value* b) {
  const auto has_elements = [](const Value* value) {
    return value->elements() || ViewConstant(*value);
  };
  return a && b && a->type() == b->type() && !has_elements(a) &&
         !has_elements(b);
}

// The outputs that return `value`, in its graph and the regions within.
std::vector<std::pair<Graph*, GraphOutput*>> OutputsOf(const Value& value) {
  std::vector<std::pair<Graph*, GraphOutput*>> outputs;
  const auto is_output = [](const Use& use) { return !use.user(); };
  if (std::none_of(value.uses().begin(), value.uses().end(), is_output))
    return outputs;
  ForEachGraph(value.graph(), [&](Graph& graph) {
    for (GraphOutput& output : graph.outputs()) {
      if (&output.value() == &value) outputs.emplace_back(&graph, &output);
    }
  });
  return outputs;
}

}  // namespace

void Unwrap(const absl::Status& status) {
  if (!status.ok()) throw Error(std::string(status.message()));
}

ModelPtr Model::Copy() {
  const Module& module = Read();
  Module copy;
  copy.set_notes(module.notes());
  copy.set_op_registry(module.op_registry());
  copy.opsets() = module.opsets();
  copy.attributes() = module.attributes();
  copy.source_files() = module.source_files();
  Cloner cloner;
  for (const auto& graph : module.entry_graphs()) {
    const bool is_main = graph.get() == &module.main();
    cloner.Clone(*graph, is_main ? copy.main() : copy.AddEntryGraph(""));
  }
  for (const auto& function : module.functions()) cloner.Clone(*function, copy);
  auto model = std::make_shared<Model>(std::move(copy), format_);
  model->ForgetTypes();
  return model;
}

Module& Model::Read() {
  if (abandoned_)
    throw StaleHandleError("the module was dropped when its pipeline failed");
  if (pipeline_thread_ && (pipeline_thread_ != std::this_thread::get_id() ||
                           access_ == Access::kNone)) {
    throw Error("the module is being optimised: only its passes may use it");
  }
  return module_;
}

Module& Model::Typed() {
  Read();
  if (!std::exchange(has_types_, true)) InferTypes(module_);
  return module_;
}

Module& Model::Edit() {
  Read();
  if (readers_ > 0)
    throw Error("the module cannot be edited while it is being run or saved");
  if (pipeline_thread_ && access_ != Access::kEdit) {
    throw Error(
        "rules and node passes cannot edit the module directly: use the "
        "rewrite, or a module pass");
  }
  ++edits_;
  return module_;
}

Module& Model::BeginPipeline() {
  Edit();
  pipeline_thread_ = std::this_thread::get_id();
  has_types_ = true;  // A pipeline keeps them.
  return module_;
}

void Model::EndPipeline(bool succeeded) {
  pipeline_thread_.reset();
  abandoned_ = !succeeded;
  NoteErasure();
}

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

Op ParseOp(const std::string& text) {
  const size_t dot = text.rfind('.');
  if (text.empty() || dot + 1 == text.size())
    throw Error("'" + text + "' is not the name of an operator");
  if (dot == std::string::npos) return Op(text);
  return {text.substr(0, dot), text.substr(dot + 1)};
}

size_t CheckedCount(size_t count, const char* what) {
  if (count <= kMostOperands) return count;
  throw Error("a new node can have at most " + std::to_string(kMostOperands) +
              " " + what);
}

void RequireInReach(const Value& value, const Graph& graph,
                    const Node* before) {
  const Graph* scope = &graph;
  while (scope != &value.graph() && scope->parent()) {
    before = scope->parent();
    scope = &before->graph();
  }
  const Node* producer = value.producer();
  if (scope == &value.graph() &&
      (!producer || !before || producer->IsBefore(*before))) {
    return;
  }
  throw Error(Describe(value) +
              " is not defined before this use, in this graph or one that "
              "encloses it");
}

NodeHandle AddNode(const GraphHandle& graph, const std::string& op,
                   const std::vector<std::optional<ValueHandle>>& inputs,
                   Attributes attributes, size_t num_outputs,
                   const std::optional<NodeHandle>& before) {
  const Module& module = graph.model()->Edit();
  Graph& home = graph.Get();
  Node* position = before ? &before->Get() : nullptr;
  if (position && &position->graph() != &home)
    throw Error(Describe(*position) + " is in another graph");
  NodeSpec spec{ParseOp(op),
                {},
                std::move(attributes),
                CheckedCount(num_outputs, "outputs")};
  if (!home.opset(spec.op.domain()))
    throw Error(op + " is in a domain that the graph does not import");
  // That could make the functions recursive.
  if (home.function() && module.FindFunction(spec.op))
    throw Error("a call of " + op + " cannot be added within a function");
  for (const std::optional<ValueHandle>& input : inputs) {
    spec.inputs.push_back(input ? &input->GetIn(graph.model()) : nullptr);
    if (input) RequireInReach(*spec.inputs.back(), home, position);
  }
  Node& node = home.AddNode(std::move(spec), position);
  InferTypes(node);
  if (module.FindFunction(node.op())) graph.model()->ForgetTypes();
  return {graph.model(), node};
}

void AddOutput(const GraphHandle& graph, const ValueHandle& value,
               std::string name) {
  graph.model()->Edit();
  Graph& home = graph.Get();
  Value& result = value.GetIn(graph.model());
  RequireInReach(result, home, nullptr);
  if (std::ranges::count(home.outputs(), name, &GraphOutput::name) > 0)
    throw Error("the graph already has an output called '" + name + "'");
  home.AddOutput(result).set_name(std::move(name));
  if (home.parent() || home.function()) graph.model()->ForgetTypes();
}

void RemoveOutput(const GraphHandle& graph, size_t index) {
  graph.model()->Edit();
  Graph& home = graph.Get();
  if (index >= home.outputs().size())
    throw std::out_of_range("the graph has no such output");
  home.EraseOutput(index);
  if (home.parent() || home.function()) graph.model()->ForgetTypes();
}

void SetInput(const NodeHandle& node, size_t index,
              const std::optional<ValueHandle>& value) {
  node.model()->Edit();
  Node& user = node.Get();
  Value* input = value ? &value->GetIn(node.model()) : nullptr;
  if (input) RequireInReach(*input, user.graph(), &user);
  if (index >= user.inputs().size()) CheckedCount(index, "inputs");
  if (!InfersAlike(user.input(index), input)) node.model()->ForgetTypes();
  user.SetInput(index, input);
}

void SetAttribute(const NodeHandle& node, const std::string& name,
                  std::optional<Attribute> value) {
  node.model()->Edit();
  Attributes& attributes = node.Get().attributes();
  if (attributes.Get<Graph*>(name) || attributes.Get<std::vector<Graph*>>(name))
    throw Error("attribute " + name + " is a region: edit that instead");
  if (value) {
    attributes.Set(name, *std::move(value));
  } else {
    attributes.Erase(name);
  }
  node.model()->ForgetTypes();
}

void Erase(const NodeHandle& node) {
  node.model()->Edit();
  Node& dead = node.Get();
  if (!dead.is_dead())
    throw Error("cannot erase " + Describe(dead) + ": it is still used");
  dead.Erase();
  node.model()->NoteErasure();
}

void Rename(const ValueHandle& value, std::string name) {
  value.model()->Edit();
  RequireUnpinned(value.Get());
  value.Get().set_name(std::move(name));
}

void ReplaceUses(const ValueHandle& value, const ValueHandle& with) {
  value.model()->Edit();
  Value& old = value.Get();
  Value& fresh = with.GetIn(value.model());
  RequireUnpinned(old);
  std::vector<std::pair<Node*, size_t>> inputs;
  for (const Use& use : old.uses()) {
    if (!use.user() || use.user() == fresh.producer()) continue;
    RequireInReach(fresh, use.user()->graph(), use.user());
    inputs.emplace_back(use.user(), use.index());
  }
  const auto outputs = OutputsOf(old);
  for (const auto& [graph, output] : outputs)
    RequireInReach(fresh, *graph, nullptr);

  for (const auto& [user, index] : inputs) user->SetInput(index, &fresh);
  for (const auto& [graph, output] : outputs) output->set_value(fresh);
  if (!InfersAlike(&old, &fresh)) value.model()->ForgetTypes();
}

}  // namespace graphir::python
