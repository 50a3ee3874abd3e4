#include "lib/check/interface.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/eval/compare.h"
#include "graphir/ir/clone.h"
#include "graphir/ops/inference.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/eval/entry.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

// Each costs a walk of the whole module.
constexpr size_t kMostEntries = 256;

// The entry's inputs and outputs in the order of their keys, each with a label.
std::string Spell(const Entry& entry, const auto& label_input,
                  const auto& label_output) {
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
  for (const Value* input : entry.graph->inputs())
    inputs[QuoteUnlessWord(entry.inputs[input->index()])] = label_input(*input);
  for (const Entry::Result& result : entry.outputs)
    outputs[QuoteUnlessWord(result.key)] = label_output(result);
  return absl::StrCat(
      entry.key.empty() ? "" : QuoteUnlessWord(entry.key), "(",
      absl::StrJoin(inputs, ", ", absl::PairFormatter(": ")), ") -> (",
      absl::StrJoin(outputs, ", ", absl::PairFormatter(": ")), ")");
}

ElementType ElementOf(const Entry::Result& result) {
  const GraphOutput& output = *result.output;
  return RefineType(output.value().type(), output.declared_type())
      .element_type();
}

// Float64 would hide a changed element type, so types are compared apart.
void AddEntry(const Entry& entry, Interface& interface) {
  const auto type_of = [](const Value& input) {
    return ToString(input.type().element_type());
  };
  interface.names += Spell(entry, type_of, [](const auto&) { return ""; });
  absl::StrAppend(&interface.text, interface.text.empty() ? "" : ", ",
                  Spell(entry, type_of, [](const Entry::Result& result) {
                    return ToString(ElementOf(result));
                  }));
  std::map<std::string, ElementType> outputs;
  for (const Entry::Result& result : entry.outputs)
    outputs[result.key] = ElementOf(result);
  for (const auto& [key, type] : outputs)
    interface.output_types.push_back(type);
}

std::string SpellAliases(const Entry& entry, const Entry& main) {
  return Spell(
      entry,
      [&](const Value& input) {
        return QuoteUnlessWord(main.inputs[input.index()]);
      },
      [&](const Entry::Result& result) {
        return QuoteUnlessWord(main.outputs[result.position].key);
      });
}

}  // namespace

absl::StatusOr<Interface> InterfaceOf(const Module& module,
                                      const std::string& signature) {
  GRAPHIR_ASSIGN_OR_RETURN(const Entry first, FindEntry(module, signature));
  Interface interface{.keys = {signature}};
  AddEntry(first, interface);
  if (!signature.empty()) return interface;
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<Entry> entries, EntriesOf(module));
  if (entries.size() > kMostEntries) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "it has over ", kMostEntries, " entries; compare one at a time, ",
        advice::kNameSignature));
  }
  std::ranges::sort(entries, {}, &Entry::key);
  for (const Entry& entry : entries) {
    if (entry.graph != first.graph) {
      interface.keys.push_back(entry.key);
      AddEntry(entry, interface);
    } else if (!entry.key.empty()) {
      absl::StrAppend(&interface.aliases, interface.aliases.empty() ? "" : ", ",
                      SpellAliases(entry, first));
    }
  }
  return interface;
}

std::string Mismatch(const Interface& a, const Interface& b) {
  const auto agree = [](ElementType x, ElementType y) {
    return x == y || x == ElementType::kUnknown || y == ElementType::kUnknown;
  };
  if (a.names != b.names ||
      !std::ranges::equal(a.output_types, b.output_types, agree))
    return a.text + " against " + b.text;
  if (!a.aliases.empty() && !b.aliases.empty() && a.aliases != b.aliases)
    return a.aliases + " against " + b.aliases;
  return "";
}

std::optional<Module> WithStateHidden(const Module& module,
                                      const Module& other) {
  std::map<std::string, std::string> states;
  for (const auto& [key, output] : module.notes().metadata) {
    if (key.starts_with(kStatePrefix))
      states.emplace(key.substr(kStatePrefix.size()), output);
  }
  const size_t num_inputs = other.main().inputs().size();
  const size_t num_outputs = other.main().outputs().size();
  const Graph& graph = module.main();
  if (states.empty() || graph.inputs().size() != num_inputs + states.size() ||
      graph.outputs().size() != num_outputs + states.size())
    return std::nullopt;
  Module copy;
  copy.opsets() = module.opsets();
  copy.limits() = module.limits();
  copy.set_op_registry(module.op_registry());
  for (const auto& function : module.functions())
    Cloner().Clone(*function, copy);
  Cloner cloner;
  for (const Value* input : graph.inputs()) {
    const bool is_state = input->index() >= num_inputs;
    if (is_state && (!states.contains(input->name()) || !input->initializer()))
      return std::nullopt;
    Value& own =
        is_state ? copy.main().AddConstant(*input->initializer())
                 : copy.main().AddInput(input->name(), input->declared_type());
    if (!is_state && input->initializer())
      own.set_initializer(*input->initializer());
    own.set_notes(input->notes());
    cloner.Map(*input, own);
  }
  for (const Value& constant : graph.constants()) {
    if (!constant.initializer()) return std::nullopt;
    Value& own = copy.main().AddConstant(*constant.initializer());
    own.set_notes(constant.notes());
    cloner.Map(constant, own);
  }
  for (const Node& node : graph.nodes())
    cloner.Clone(node, Builder(copy.main()));
  for (const GraphOutput& output : graph.outputs().first(num_outputs)) {
    GraphOutput& own = copy.main().AddOutput(*cloner.CopyOf(&output.value()));
    own.set_name(output.name());
    own.set_declared_type(output.declared_type());
  }
  InferTypes(copy);
  return copy;
}

}  // namespace graphir
