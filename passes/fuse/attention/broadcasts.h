// A formula repeats an operand along an axis that turns out to have size 1. The
// operator does not, so this spells that out wherever the sizes allow it.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_BROADCASTS_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_BROADCASTS_H_

#include <span>

#include "graphir/pass/emitter.h"
#include "passes/fuse/attention/site.h"

namespace graphir::attention {

// Expands `operands`, the queries, keys and values in one of the operator's two
// forms, to the sizes of each other and of `mask`, which may be null. It
// refuses the emit if no Expand can do that.
void BroadcastOperands(const Site& site, std::span<Value*> operands,
                       Value* mask, Emitter& emit);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_BROADCASTS_H_
