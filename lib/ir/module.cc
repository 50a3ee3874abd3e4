#include "graphir/ir/module.h"

#include <utility>

#include "graphir/support/status.h"
#include "lib/ir/module_core.h"
#include "lib/support/hash_tables.h"

namespace graphir {

struct Module::State {
  internal::ModuleCore core;  // First, so that it outlives the graphs.
  std::vector<std::unique_ptr<Graph>> entry_graphs;
  std::vector<std::unique_ptr<Function>> functions;
  HashMap<Op, Function*> functions_by_op;
  Opsets opsets;
  Attributes attributes;
  std::shared_ptr<const OpRegistry> op_registry;
  std::vector<std::string> source_files;
  Limits limits;
};

Module::Module() : state_(std::make_unique<State>()) {
  state_->core.module = this;
  AddEntryGraph("main");
}

Module::Module(Module&& other) noexcept { *this = std::move(other); }

Module& Module::operator=(Module&& other) noexcept {
  state_ = std::move(other.state_);
  if (state_) state_->core.module = this;
  Annotated::operator=(std::move(other));
  return *this;
}

Module::~Module() = default;

Graph& Module::main() const { return *state_->entry_graphs.front(); }

std::span<const std::unique_ptr<Graph>> Module::entry_graphs() const {
  return state_->entry_graphs;
}

Graph& Module::AddEntryGraph(std::string name) {
  // Owned first, as the list may fail to grow.
  std::unique_ptr<Graph> owned(new Graph(&state_->core, nullptr));
  Graph& graph = *state_->entry_graphs.emplace_back(std::move(owned));
  graph.set_name(std::move(name));
  return graph;
}

std::span<const std::unique_ptr<Function>> Module::functions() const {
  return state_->functions;
}

Function* Module::FindFunction(Op op) const {
  if (state_->functions.empty()) return nullptr;
  const auto it = state_->functions_by_op.find(op);
  return it == state_->functions_by_op.end() ? nullptr : it->second;
}

Function& Module::AddFunction(Op op) {
  GRAPHIR_CHECK(!FindFunction(op));
  std::unique_ptr<Function> owned(new Function(&state_->core, op));
  Function& function = *state_->functions.emplace_back(std::move(owned));
  state_->functions_by_op.emplace(op, &function);
  return function;
}

void Module::EraseFunctionsIf(
    const std::function<bool(const Function&)>& predicate) {
  std::erase_if(state_->functions, [&](const auto& function) {
    return predicate(*function) &&
           state_->functions_by_op.erase(function->op()) > 0;
  });
}

const Opsets& Module::opsets() const { return state_->opsets; }
Opsets& Module::opsets() { return state_->opsets; }

const Attributes& Module::attributes() const { return state_->attributes; }
Attributes& Module::attributes() { return state_->attributes; }

size_t Module::num_nodes() const { return state_->core.num_nodes; }

size_t Module::num_nodes(Op op) const {
  const auto it = state_->core.num_nodes_by_op.find(op);
  return it == state_->core.num_nodes_by_op.end() ? 0 : it->second;
}

size_t Module::num_regions() const { return state_->core.num_regions; }

std::vector<Op> Module::operators() const {
  std::vector<Op> ops;
  ops.reserve(state_->core.num_nodes_by_op.size());
  for (const auto& [op, count] : state_->core.num_nodes_by_op) {
    if (count > 0) ops.push_back(op);
  }
  return ops;
}

Node* Module::FindNode(uint32_t id) const {
  return id < node_id_limit() ? state_->core.nodes_by_id[id] : nullptr;
}

uint32_t Module::node_id_limit() const {
  return state_->core.nodes_by_id.size();
}

uint32_t Module::value_id_limit() const { return state_->core.num_value_ids; }

const std::shared_ptr<const OpRegistry>& Module::op_registry() const {
  return state_->op_registry;
}

void Module::set_op_registry(std::shared_ptr<const OpRegistry> registry) {
  state_->op_registry = std::move(registry);
}

const Limits& Module::limits() const { return state_->limits; }
Limits& Module::limits() { return state_->limits; }

const std::vector<std::string>& Module::source_files() const {
  return state_->source_files;
}

std::vector<std::string>& Module::source_files() {
  return state_->source_files;
}

}  // namespace graphir
