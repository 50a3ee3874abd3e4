// copy-aliases: keeps LiteRT from computing in place over a tensor that is
// still needed.

#ifndef GRAPHIR_LIB_PASS_CIRCLE_ALIASES_H_
#define GRAPHIR_LIB_PASS_CIRCLE_ALIASES_H_

#include "graphir/pass/pass.h"

namespace graphir {

// LiteRT lets a RESHAPE share its operand's memory, and some arithmetic write
// over its operand. In a chain of such tensors it counts the readers of only
// the first and the last. Where one between them has others, the last operator
// gets a copy.
//
// Any pass that removes or merges readers can leave such a chain, so a pipeline
// that has changed a model ends with this one.
Pass CopyAliases();

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_CIRCLE_ALIASES_H_
