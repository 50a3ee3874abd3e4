#include "lib/onnx/value_names.h"

#include "graphir/ir/walk.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

bool IsEntry(const Graph& graph) {
  return !graph.parent() && !graph.function();
}

bool IsFunctionBody(const Graph& graph) {
  return graph.function() && &graph.function()->body() == &graph;
}

absl::Status NameClash(std::string_view name) {
  return Invalid("two values must both be called ", Quote(name));
}

}  // namespace

// Small requests are left to the table's own growth: reserving for each small
// region could rehash all names each time.
void NamePool::Reserve(size_t more) {
  if (more > taken_.size()) taken_.reserve(taken_.size() + more);
}

std::string_view NamePool::ClaimUnique(std::string_view preferred) {
  if (Claim(preferred)) return preferred;
  while (!Claim(invented_.emplace_back(absl::StrCat(
      preferred.empty() ? "value" : preferred, "_", invented_.size())))) {
  }
  return invented_.back();
}

// Names are claimed in order of priority: inputs and pinned values, outputs,
// values whose own name is still free, and last those that must be renamed.
absl::StatusOr<std::vector<ValueNames::Output>> ValueNames::Enter(
    const Graph& graph) {
  pool_.Reserve(graph.inputs().size() + graph.num_constants() +
                graph.num_nodes());
  std::vector<Value*> values = ValuesOf(graph);

  for (const Value* value : values) {
    const bool is_input = value->kind() == Value::Kind::kInput;
    if (!is_input && !value->is_pinned()) continue;
    const std::string_view name = pool_.ClaimUnique(value->name());
    const bool fixed = value->is_pinned() || IsEntry(graph);
    if (fixed && !value->name().empty() && name != value->name()) {
      return NameClash(value->name());
    }
    names_[value->id()] = name;
  }
  std::vector<Output> outputs;
  for (const GraphOutput& output : graph.outputs()) {
    GRAPHIR_ASSIGN_OR_RETURN(const Output named, NameOutput(output, graph));
    outputs.push_back(named);
  }
  std::erase_if(values, [&](const Value* value) {
    std::string_view& name = names_[value->id()];
    if (name.empty() && pool_.Claim(value->name())) name = value->name();
    return !name.empty();
  });
  for (const Value* value : values) {
    names_[value->id()] = pool_.ClaimUnique(value->name());
  }
  return outputs;
}

absl::StatusOr<ValueNames::Output> ValueNames::NameOutput(
    const GraphOutput& output, const Graph& graph) {
  const Value& value = output.value();
  const bool is_local = &value.graph() == &graph;
  std::string_view& value_name = names_[value.id()];
  // A region or function may return an input under the input's new name, as
  // nothing outside refers to its outputs by name.
  const bool same_label = !IsEntry(graph) && output.name() == value.name() &&
                          value.kind() == Value::Kind::kInput;
  // A call binds each input and output of a function by a name of its own.
  const bool is_bound =
      IsFunctionBody(graph) && (value.kind() == Value::Kind::kInput ||
                                !bound_results_.insert(&value).second);
  if (is_local && !is_bound &&
      (same_label || (!value_name.empty() && value_name == output.name()))) {
    return Output{value_name, false};
  }
  const std::string_view name = pool_.ClaimUnique(output.name());
  if (IsEntry(graph) && !output.name().empty() && name != output.name()) {
    return NameClash(output.name());
  }
  if (!is_local || !value_name.empty()) return Output{name, true};
  value_name = name;
  return Output{name, false};
}

void ValueNames::Leave(const Graph& graph, const std::vector<Output>& outputs) {
  if (IsEntry(graph) && graph.module().functions().empty()) return;
  for (const Value* value : ValuesOf(graph)) pool_.Release((*this)(value));
  for (const Output& output : outputs) pool_.Release(output.name);
}

}  // namespace graphir
