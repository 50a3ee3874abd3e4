// Emits each standard node again, through the pipeline's target.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LOWER_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LOWER_H_

#include <cstdint>
#include <vector>

#include "graphir/pass/pass.h"

namespace graphir::to_circle {

// Requires a node that IsReady, in a module that imports Circle's domain. The
// size of its new tables is added to `added_bytes`, which has a limit.
Pass::Result Lower(Node& node, PassContext& context, int64_t& added_bytes);

// Lowers all that is left, or fails with a list of the obstacles. The passes
// before it leave alone what they cannot handle, so that this list is whole.
Pass LowerOrRefuse();

// Operators that leave no trace once shapes are static, and control flow.
std::vector<Op> ResolvedOperators();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LOWER_H_
