// Reads the nodes that a Reduce pattern stands for.

#ifndef GRAPHIR_LIB_PATTERN_REDUCTION_H_
#define GRAPHIR_LIB_PATTERN_REDUCTION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "graphir/ir/graph.h"

namespace graphir::pattern::internal {

struct Reduction {
  Value* input;
  std::vector<int64_t> axes;  // Counted from the end, in ascending order.
  bool keeps_dims;
  absl::InlinedVector<Node*, 3> nodes;  // The last to run comes first.
};

// `value` as the result of the reduction `op`, within the graph of `value`.
std::optional<Reduction> ReadReduction(Op op, const Value& value);

// Each spelling of `op` has one of these operators.
std::vector<Op> ReducersOf(Op op);
// The operators that may follow that one, to divide or to put axes back.
std::vector<Op> ReductionFollowers();

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_REDUCTION_H_
