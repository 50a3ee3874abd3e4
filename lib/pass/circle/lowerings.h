// Writes standard operators as Circle's.

#ifndef GRAPHIR_LIB_PASS_CIRCLE_LOWERINGS_H_
#define GRAPHIR_LIB_PASS_CIRCLE_LOWERINGS_H_

#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/pass/target.h"

namespace graphir::circle {

using Emitted = absl::StatusOr<std::vector<Value*>>;

// Those that TFLite has too.
const std::unordered_map<Op, Lowering>& Lowerings();
// Runs one of them, for a lowering that needs several operators. The inputs
// must have their types, and the results get theirs.
Emitted Lower(const Builder& builder, NodeSpec spec);

// Adds a Circle node, with an output for each of `results`, declared so.
Emitted Emit(const Builder& builder, NodeSpec spec,
             const std::vector<Type>& results, int version = 1);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_PASS_CIRCLE_LOWERINGS_H_
