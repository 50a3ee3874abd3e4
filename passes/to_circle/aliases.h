// Keeps LiteRT from computing in place over a tensor that is still needed.

#ifndef GRAPHIR_PASSES_TO_CIRCLE_ALIASES_H_
#define GRAPHIR_PASSES_TO_CIRCLE_ALIASES_H_

#include "graphir/pass/pass.h"

namespace graphir::to_circle {

// LiteRT lets a RESHAPE share its operand's memory, and some arithmetic write
// over its operand. In a chain of such tensors it counts the readers of only
// the first and the last. Where one between them has others, the last operator
// gets a copy. All shapes must be static.
Pass CopySharedAliases();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_TO_CIRCLE_ALIASES_H_
