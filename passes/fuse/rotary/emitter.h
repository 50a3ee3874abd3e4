// Writes a site as RotaryEmbedding, in a layout that the operator takes.

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_emitter_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_emitter_H_

#include "graphir/pass/emitter.h"
#include "passes/fuse/rotary/site.h"
#include "passes/fuse/rotary/tables.h"

namespace graphir::rotary {

// Returns what replaces the emit's site, computed in `type`. Null after a
// refusal.
Value* EmitSite(const Site& site, ElementType type, Tables& tables,
                Emitter& emit);

}  // namespace graphir::rotary

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_emitter_H_
