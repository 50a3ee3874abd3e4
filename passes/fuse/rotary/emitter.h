// Writes a site as RotaryEmbedding, in a layout that the operator takes.

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_EMITTER_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_EMITTER_H_

#include "graphir/pass/emitter.h"
#include "passes/fuse/rotary/site.h"
#include "passes/fuse/rotary/tables.h"

namespace graphir::rotary {

// Returns what replaces the site of the rewrite, computed in `type`. May
// refuse.
Value* EmitSite(const Site& site, ElementType type, Tables& tables,
                Emitter& emit);

}  // namespace graphir::rotary

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_EMITTER_H_
