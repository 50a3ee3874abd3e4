#include "lib/eval/entry.h"

#include <utility>

#include "graphir/support/status.h"
#include "lib/ir/signatures.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

class Keys {
 public:
  std::string Next(std::string name) {
    while (!taken_.insert(name).second)
      absl::StrAppend(&name, "#", taken_.size());
    return name;
  }

 private:
  HashSet<std::string> taken_;
};

// Without a signature, all of the graph's outputs under their own names.
Entry EntryOf(std::string key, const Graph& graph,
              const Signature* signature = nullptr) {
  Entry entry{std::move(key), &graph};
  for (const Value* input : graph.inputs())
    entry.inputs.push_back(input->name());
  for (const GraphOutput& output : graph.outputs())
    entry.outputs.push_back({output.name(), &output, entry.outputs.size()});
  if (signature) {
    const Signature::Side& inputs = signature->inputs;
    for (size_t i = 0; i < inputs.names.size(); ++i)
      entry.inputs[inputs.positions[i]] = inputs.names[i];
    const Signature::Side& outputs = signature->outputs;
    const std::vector<Entry::Result> all = std::exchange(entry.outputs, {});
    for (size_t i = 0; i < outputs.names.size(); ++i)
      entry.outputs.emplace_back(all[outputs.positions[i]]).key =
          outputs.names[i];
  }
  Keys input_keys;
  for (std::string& name : entry.inputs) name = input_keys.Next(name);
  Keys output_keys;
  for (Entry::Result& result : entry.outputs)
    result.key = output_keys.Next(result.key);
  return entry;
}

}  // namespace

absl::StatusOr<std::vector<Entry>> EntriesOf(const Module& module) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Signature> signatures,
                           SignaturesOf(module));
  Keys keys;
  std::vector<Entry> entries = {EntryOf(keys.Next(""), module.main())};
  HashSet<const Graph*> reached = {&module.main()};
  for (const Signature& signature : signatures) {
    const Graph& graph = *module.entry_graphs()[signature.graph];
    entries.push_back(EntryOf(keys.Next(signature.key), graph, &signature));
    reached.insert(&graph);
  }
  for (const auto& graph : module.entry_graphs()) {
    if (!reached.contains(graph.get()))
      entries.push_back(EntryOf(keys.Next(graph->name()), *graph));
  }
  return entries;
}

absl::StatusOr<Entry> FindEntry(const Module& module, std::string_view key) {
  if (key.empty()) return EntryOf("", module.main());
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<Entry> entries, EntriesOf(module));
  std::vector<std::string> known;
  for (Entry& entry : entries) {
    if (entry.key == key) return std::move(entry);
    if (!entry.key.empty()) known.push_back(entry.key);
  }
  if (known.empty())
    return Invalid("it has no signatures, so none is called ", Quote(key));
  return UnknownName("signature", key, known);
}

}  // namespace graphir
