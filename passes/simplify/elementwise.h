// The operators that compute each element by itself.

#ifndef GRAPHIR_PASSES_SIMPLIFY_ELEMENTWISE_H_
#define GRAPHIR_PASSES_SIMPLIFY_ELEMENTWISE_H_

#include "graphir/ir/node.h"

namespace graphir::simplify {

// Whether its one output is one function of its inputs at each place, with
// NumPy's broadcasting. Its first input is there.
bool IsElementwise(const Node& node);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_SIMPLIFY_ELEMENTWISE_H_
