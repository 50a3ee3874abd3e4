// The preconditions of the IR, as errors. In C++ the caller must keep them, but
// a binding cannot trust its user to.

#ifndef GRAPHIR_LIB_DRIVER_GUARDS_H_
#define GRAPHIR_LIB_DRIVER_GUARDS_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "graphir/ir/graph.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::driver {

// Bounds what a slip can allocate. `what` is "inputs" or "outputs".
absl::Status CheckOperandCount(size_t count, std::string_view what);

// Fails unless a node of `graph` that stands before `before`, or else at the
// end, may use `value`.
absl::Status CheckInReach(const Value& value, const Graph& graph,
                          const Node* before);

// Fails unless a rewrite at `site` may cover the node, or replace the value.
absl::Status CheckBeside(const Node& node, const Node& site);
absl::Status CheckBeside(const Value& value, const Node& site);

}  // namespace graphir::driver
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_DRIVER_GUARDS_H_
