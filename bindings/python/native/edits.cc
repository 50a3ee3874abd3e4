#include "bindings/python/native/edits.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/views.h"
#include "graphir/text/parser.h"
#include "lib/driver/guards.h"

namespace graphir::python {
namespace {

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

// A Circle signature lists the inputs or outputs of an entry graph by position.
template <typename Edit>
void EditSignatures(const Graph& graph, const std::string& side, Edit edit) {
  Attributes& attributes = graph.module().attributes();
  const auto entries = graph.module().entry_graphs();
  for (int i = 0;; ++i) {
    const std::string prefix = absl::StrCat("signature", i, ".");
    const auto* entry = attributes.Get<int64_t>(prefix + "graph");
    if (!entry) return;
    const std::string names_key = prefix + side + "_names";
    const std::string positions_key = prefix + side + "s";
    auto names = attributes.GetOr<std::vector<std::string>>(names_key, {});
    auto positions = attributes.GetOr<std::vector<int64_t>>(positions_key, {});
    if (*entry < 0 || *entry >= std::ssize(entries) ||
        entries[*entry].get() != &graph || !names || !positions ||
        names->size() != positions->size())
      continue;
    edit(*names, *positions);
    attributes.Set(names_key, *std::move(names));
    attributes.Set(positions_key, *std::move(positions));
  }
}

// `name` is about to be added at `position`.
void AddToSignatures(const Graph& graph, const std::string& side,
                     const std::string& name, size_t position) {
  EditSignatures(graph, side, [&](const auto& names, const auto&) {
    if (std::ranges::count(names, name) > 0)
      throw Error("a signature already has an " + side + " '" + name + "'");
  });
  EditSignatures(graph, side, [&](auto& names, auto& positions) {
    names.push_back(name);
    positions.push_back(static_cast<int64_t>(position));
  });
}

}  // namespace

std::string Spell(Op op) {
  std::string text =
      op.domain().empty() ? op.name() : op.domain() + "." + op.name();
  const bool is_plain = op.overload().empty() && !op.name().empty() &&
                        op.name().find('.') == std::string::npos &&
                        text.find('"') == std::string::npos;
  return is_plain ? text : op.ToString();
}

Op ParseOp(const std::string& text) {
  if (text.find('"') != std::string::npos) {
    const absl::StatusOr<Module> call = ParseText("graph g() {" + text + "()}");
    if (call.ok() && call->main().num_nodes() == 1)
      return call->main().nodes().begin()->op();
    throw Error("'" + text + "' is not the name of an operator");
  }
  const size_t dot = text.rfind('.');
  if (text.empty() || dot + 1 == text.size())
    throw Error("'" + text + "' is not the name of an operator");
  if (dot == std::string::npos) return Op(text);
  return {text.substr(0, dot), text.substr(dot + 1)};
}

size_t CheckedCount(size_t count, const char* what) {
  Unwrap(driver::CheckOperandCount(count, what));
  return count;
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
    if (input)
      Unwrap(driver::CheckInReach(*spec.inputs.back(), home, position));
  }
  Node& node = home.AddNode(std::move(spec), position);
  InferTypes(node);
  if (module.FindFunction(node.op())) graph.model()->ForgetTypes();
  return {graph.model(), node};
}

ValueHandle AddInput(const GraphHandle& graph, const std::string& name,
                     const Type& type) {
  graph.model()->Edit();
  Graph& home = graph.Get();
  if (!name.empty() &&
      std::ranges::count(home.inputs(), name, &Value::name) > 0)
    throw Error("the graph already has an input called '" + name + "'");
  AddToSignatures(home, "input", name, home.inputs().size());
  if (home.parent() || home.function()) graph.model()->ForgetTypes();
  return {graph.model(), home.AddInput(name, type)};
}

void AddOutput(const GraphHandle& graph, const ValueHandle& value,
               const std::string& name) {
  graph.model()->Edit();
  Graph& home = graph.Get();
  Value& result = value.GetIn(graph.model());
  Unwrap(driver::CheckInReach(result, home, nullptr));
  if (std::ranges::count(home.outputs(), name, &GraphOutput::name) > 0)
    throw Error("the graph already has an output called '" + name + "'");
  AddToSignatures(home, "output", name, home.outputs().size());
  home.AddOutput(result).set_name(name);
  if (home.parent() || home.function()) graph.model()->ForgetTypes();
}

void RemoveOutput(const GraphHandle& graph, size_t index) {
  graph.model()->Edit();
  Graph& home = graph.Get();
  if (index >= home.outputs().size())
    throw std::out_of_range("the graph has no such output");
  home.EraseOutput(index);
  EditSignatures(home, "output", [&](auto& names, auto& positions) {
    for (auto i = std::ssize(positions) - 1; i >= 0; --i) {
      if (std::cmp_greater(positions[i], index)) {
        --positions[i];
      } else if (std::cmp_equal(positions[i], index)) {
        positions.erase(positions.begin() + i);
        names.erase(names.begin() + i);
      }
    }
  });
  if (home.parent() || home.function()) graph.model()->ForgetTypes();
}

void SetInput(const NodeHandle& node, size_t index,
              const std::optional<ValueHandle>& value) {
  node.model()->Edit();
  Node& user = node.Get();
  Value* input = value ? &value->GetIn(node.model()) : nullptr;
  if (input) Unwrap(driver::CheckInReach(*input, user.graph(), &user));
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

void Declare(const ValueHandle& value, const Type& type) {
  value.model()->Edit();
  Value& declared = value.Get();
  if (declared.kind() == Value::Kind::kConstant)
    throw Error(Describe(declared) + " is a constant: its data has its type");
  declared.set_declared_type(type);
  for (const auto& [graph, output] : OutputsOf(declared))
    output->set_declared_type(type);
  value.model()->ForgetTypes();
}

void ReplaceUses(const ValueHandle& value, const ValueHandle& with) {
  value.model()->Edit();
  Value& old = value.Get();
  Value& fresh = with.GetIn(value.model());
  RequireUnpinned(old);
  std::vector<std::pair<Node*, size_t>> inputs;
  for (const Use& use : old.uses()) {
    if (!use.user() || use.user() == fresh.producer()) continue;
    Unwrap(driver::CheckInReach(fresh, use.user()->graph(), use.user()));
    inputs.emplace_back(use.user(), use.index());
  }
  const auto outputs = OutputsOf(old);
  for (const auto& [graph, output] : outputs)
    Unwrap(driver::CheckInReach(fresh, *graph, nullptr));

  for (const auto& [user, index] : inputs) user->SetInput(index, &fresh);
  for (const auto& [graph, output] : outputs) {
    output->set_value(fresh);
    output->set_declared_type(
        Revised(output->declared_type(), old.type(), fresh.type()));
  }
  if (!InfersAlike(&old, &fresh)) value.model()->ForgetTypes();
}

}  // namespace graphir::python
