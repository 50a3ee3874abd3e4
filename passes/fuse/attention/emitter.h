// Writes a site as one Attention, with as few nodes round it as can be.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_emitter_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_emitter_H_

#include "graphir/pass/emitter.h"
#include "passes/fuse/attention/site.h"

namespace graphir::attention {

// Both return what stands for the first of the site's destinations, and leave
// replacing that to the caller. They replace the others.
Value* EmitFormula(const Site& site, Emitter& emit);
Value* EmitOperator(const Site& site, Emitter& emit);

// For a site that is an operator already: whether emitting it saves nodes.
bool CanShorten(const Site& site);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_emitter_H_
