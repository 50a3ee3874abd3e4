// copy-aliases: keeps LiteRT from overwriting or freeing a tensor that is
// still needed.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_LITERT_ALIASES_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_LITERT_ALIASES_H_

#include "graphir/pass/pass.h"

namespace graphir {

// LiteRT lets a RESHAPE share its operand's memory, and some arithmetic write
// over its operand. In a chain of such tensors it counts the readers of only
// the first and the last. Where one between them has others, the last operator
// gets a copy.
//
// It also computes some tensors ahead of a run, such as a SHAPE, and a branch
// that returns one frees it in each run. So the branch returns a copy.
//
// Any pass that removes, merges or folds nodes can bring either about, so a
// pipeline that has changed a model ends with this one.
Pass CopyAliases();

}  // namespace graphir

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_LITERT_ALIASES_H_
