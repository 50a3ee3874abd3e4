// The operators that compute each element by itself.

#ifndef GRAPHIR_PASSES_SIMPLIFY_ELEMENTWISE_H_
#define GRAPHIR_PASSES_SIMPLIFY_ELEMENTWISE_H_

#include <span>

#include "graphir/ir/node.h"

namespace graphir::simplify {

// Whether its one output is one function of its inputs at each place, with
// NumPy's broadcasting. Its first input is there.
bool IsElementwise(const Node& node);

// Whether an operand of these sizes leaves a kernel only a few elements to
// compute at a time, as `[3]` does for a result of `[n, 3]`. ONNX Runtime is
// then several times slower than it is on a full operand.
bool BroadcastsSlowly(std::span<const Dim> operand,
                      std::span<const Dim> result);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_SIMPLIFY_ELEMENTWISE_H_
