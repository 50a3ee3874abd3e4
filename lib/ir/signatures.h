// Signatures, kept as attributes of the module. They name an entry graph, and
// its inputs and outputs, by position, which no pass changes.

#ifndef GRAPHIR_LIB_IR_SIGNATURES_H_
#define GRAPHIR_LIB_IR_SIGNATURES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

struct Signature {
  struct Side {
    std::vector<std::string> names;
    std::vector<int64_t> positions;

    // Follows the graph's loss of the input or output at `position`.
    void Erase(int64_t position);
  };
  std::string key;
  int64_t graph = 0;
  Side inputs;
  Side outputs;
};

void AddSignatures(const std::vector<Signature>& signatures,
                   std::vector<NamedAttribute>& attributes);
// Fails unless they fit the module's entry graphs.
absl::StatusOr<std::vector<Signature>> SignaturesOf(const Module& module);
// Changes those of the entry graph `graph`, which they must still fit.
absl::Status EditSignatures(const Graph& graph,
                            absl::FunctionRef<void(Signature&)> edit);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_IR_SIGNATURES_H_
