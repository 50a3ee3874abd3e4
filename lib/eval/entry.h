// The ways into a model, and the keys of the data that goes in and comes out.

#ifndef GRAPHIR_LIB_EVAL_ENTRY_H_
#define GRAPHIR_LIB_EVAL_ENTRY_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

namespace graphir {

// Files leave names out and repeat them, so a name that is taken gets "#" and
// its position. Without that, one output would hide another.
struct Entry {
  struct Result {
    std::string key;
    const GraphOutput* output;
    size_t position;  // Among the graph's outputs.
  };

  std::string key;  // Empty for the main graph under its own names.
  const Graph* graph;
  std::vector<std::string> inputs = {};  // A key for each of the graph's.
  std::vector<Result> outputs = {};
};

// The main graph, each signature, then by name the entry graphs that have none.
absl::StatusOr<std::vector<Entry>> EntriesOf(const Module& module);
absl::StatusOr<Entry> FindEntry(const Module& module, std::string_view key);

}  // namespace graphir

#endif  // GRAPHIR_LIB_EVAL_ENTRY_H_
