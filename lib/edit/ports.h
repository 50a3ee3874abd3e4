// Finds a model's inputs and outputs by the names that Edits uses.

#ifndef GRAPHIR_LIB_EDIT_PORTS_H_
#define GRAPHIR_LIB_EDIT_PORTS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

namespace graphir::edit {

// An input or an output of an entry graph.
struct Port {
  Graph* graph;
  size_t position;

  Value& input() const { return *graph->inputs()[position]; }
  GraphOutput& output() const { return graph->outputs()[position]; }
  friend bool operator==(const Port&, const Port&) = default;
};

// One for each name. They fail if a name stands for none or for several, or two
// names for the same.
absl::StatusOr<std::vector<Port>> FindInputs(
    const Module& module, const std::vector<std::string>& names);
absl::StatusOr<std::vector<Port>> FindOutputs(
    const Module& module, const std::vector<std::string>& names);

template <typename Map>
std::vector<std::string> KeysOf(const Map& map) {
  std::vector<std::string> keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace graphir::edit

#endif  // GRAPHIR_LIB_EDIT_PORTS_H_
