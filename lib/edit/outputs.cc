// Drops and renames a model's outputs.

#include <algorithm>
#include <functional>
#include <utility>

#include "graphir/eval/compare.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/effects.h"
#include "graphir/support/status.h"
#include "lib/edit/ports.h"
#include "lib/edit/steps.h"
#include "lib/ir/signatures.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir::edit {
namespace {

// Lets the metadata that marks state follow the outputs that it names. An empty
// new name stands for an output that is gone.
void RenameStates(Module& module,
                  const std::map<std::string, std::string>& names) {
  Notes notes = module.notes();
  for (auto& [key, output] : notes.metadata) {
    const auto name = names.find(output);
    if (key.starts_with(kStatePrefix) && name != names.end())
      output = name->second;
  }
  std::erase_if(notes.metadata, [](const auto& entry) {
    return entry.first.starts_with(kStatePrefix) && entry.second.empty();
  });
  module.set_notes(std::move(notes));
}

// An unknown operator goes too, as it is often why its output is not wanted.
// One that is known to have effects stays.
void EraseWhatOnlyServed(Graph& graph, HashSet<const Value*> values) {
  const EffectAnalysis effects(graph.module());
  std::vector<uint32_t> ids;
  for (const Node& node : graph.reversed_nodes()) {
    const auto served = [&](const Value* v) { return values.contains(v); };
    if (std::ranges::none_of(node.outputs(), served)) continue;
    if (!FindOpInfo(node) || effects.EffectOf(node) != Effect::kUnknown)
      ids.push_back(node.id());
    ForEachOperand(node,
                   [&](const Value& operand) { values.insert(&operand); });
  }
  effects.EraseDead(graph.module(), std::move(ids));
}

// Frees the name of `output` for it alone, and gives it to the value that had
// the `old` one.
absl::Status Claim(const Graph& graph, const GraphOutput& output,
                   const std::string& old) {
  const std::string& name = output.name();
  const auto taken = [&](std::string_view by) {
    return Invalid("cannot rename output ", Quote(old), ": ", by, " is called ",
                   Quote(name));
  };
  if (std::ranges::count(graph.outputs(), name, &GraphOutput::name) > 1)
    return taken("another output");
  for (Value* value : ValuesOf(graph)) {
    const bool is_input = value->kind() == Value::Kind::kInput;
    const bool is_fixed = is_input || value->is_pinned();
    if (value == &output.value()) {
      if (!is_fixed) value->set_name(name);
    } else if (value->name() == name) {
      if (is_fixed)
        return taken(is_input ? "an input" : "a value that must keep its name");
      value->set_name("");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSignatureNames(const Module& module,
                                 const std::string& name) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Signature> signatures,
                           SignaturesOf(module));
  for (const Signature& signature : signatures) {
    if (std::ranges::count(signature.outputs.names, name) > 1) {
      return Invalid("signature ", Quote(signature.key),
                     " would have two outputs called ", Quote(name));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DropOutputs(Module& module,
                         const std::vector<std::string>& names) {
  if (names.empty()) return absl::OkStatus();
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<Port> ports, FindOutputs(module, names));
  std::ranges::stable_sort(ports, std::greater(), &Port::position);
  std::map<std::string, std::string> gone;
  HashSet<const Value*> values;
  for (const Port& port : ports) {
    const std::string name = port.output().name();
    if (port.graph->outputs().size() == 1)
      return Invalid("cannot drop ", Quote(name), ": no output would be left");
    GRAPHIR_RETURN_IF_ERROR(EditSignatures(*port.graph, [&](Signature& each) {
      each.outputs.Erase(port.position);
    }));
    gone[name] = "";
    values.insert(&port.output().value());
    port.graph->EraseOutput(port.position);
  }
  RenameStates(module, gone);
  for (const auto& graph : module.entry_graphs())
    EraseWhatOnlyServed(*graph, values);
  return absl::OkStatus();
}

absl::Status RenameOutputs(Module& module,
                           const std::map<std::string, std::string>& names) {
  if (names.empty()) return absl::OkStatus();
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Port> ports,
                           FindOutputs(module, KeysOf(names)));
  // All are renamed before any is checked, so that two may trade names.
  std::map<std::string, std::string> renamed;
  auto port = ports.begin();
  for (const auto& [old, name] : names) {
    if (name.empty()) return Invalid("output ", Quote(old), " needs a name");
    renamed[port->output().name()] = name;
    port->output().set_name(name);
    GRAPHIR_RETURN_IF_ERROR(EditSignatures(*port->graph, [&](Signature& each) {
      for (size_t i = 0; i < each.outputs.names.size(); ++i) {
        if (std::cmp_equal(each.outputs.positions[i], port->position))
          each.outputs.names[i] = name;
      }
    }));
    ++port;
  }
  RenameStates(module, renamed);
  port = ports.begin();
  for (const auto& [old, name] : names) {
    GRAPHIR_RETURN_IF_ERROR(Claim(*port->graph, port->output(), old));
    GRAPHIR_RETURN_IF_ERROR(CheckSignatureNames(module, name));
    ++port;
  }
  return absl::OkStatus();
}

}  // namespace graphir::edit
