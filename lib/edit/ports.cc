#include "lib/edit/ports.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "graphir/support/status.h"
#include "lib/eval/entry.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::edit {
namespace {

// The inputs of all entries, or their outputs.
class Directory {
 public:
  Directory(const Module& module, std::string_view kind)
      : module_(module), kind_(kind) {}

  // The main graph's own names come first, and hide those of the signatures.
  void Add(const Entry& entry, const std::string& name, size_t position) {
    const auto graph = std::ranges::find(module_.entry_graphs(), entry.graph,
                                         &std::unique_ptr<Graph>::get);
    const Port port{graph->get(), position};
    if (entry.key.empty()) return Add(own_, name, port);
    Add(aliases_, name, port);
    Add(aliases_, absl::StrCat(entry.key, "/", name), port);
  }

  absl::StatusOr<std::vector<Port>> Find(
      const std::vector<std::string>& names) const {
    std::vector<Port> ports;
    for (const std::string& name : names) {
      GRAPHIR_ASSIGN_OR_RETURN(const Port port, Find(name));
      if (std::ranges::count(ports, port) > 0)
        return Invalid(kind_, " ", Quote(name), " is named twice");
      ports.push_back(port);
    }
    return ports;
  }

 private:
  using Names = std::map<std::string, std::vector<Port>>;

  static void Add(Names& names, const std::string& name, const Port& port) {
    std::vector<Port>& ports = names[name];
    if (std::ranges::count(ports, port) == 0) ports.push_back(port);
  }

  absl::StatusOr<Port> Find(const std::string& name) const {
    const Names& names = own_.contains(name) ? own_ : aliases_;
    const auto found = names.find(name);
    if (found == names.end()) {
      Names all = own_;
      all.insert(aliases_.begin(), aliases_.end());
      return UnknownName(kind_, name, KeysOf(all));
    }
    if (found->second.size() == 1) return found->second.front();
    return Invalid("several signatures have an ", kind_, " ", Quote(name),
                   ": write it as SIGNATURE/", name);
  }

  const Module& module_;
  const std::string_view kind_;
  Names own_;
  Names aliases_;
};

}  // namespace

absl::StatusOr<std::vector<Port>> FindInputs(
    const Module& module, const std::vector<std::string>& names) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Entry> entries, EntriesOf(module));
  Directory inputs(module, "input");
  for (const Entry& entry : entries) {
    for (size_t i = 0; i < entry.inputs.size(); ++i)
      inputs.Add(entry, entry.inputs[i], i);
  }
  return inputs.Find(names);
}

absl::StatusOr<std::vector<Port>> FindOutputs(
    const Module& module, const std::vector<std::string>& names) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Entry> entries, EntriesOf(module));
  Directory outputs(module, "output");
  for (const Entry& entry : entries) {
    for (const Entry::Result& result : entry.outputs)
      outputs.Add(entry, result.key, result.position);
  }
  return outputs.Find(names);
}

}  // namespace graphir::edit
