// Writes a site as RotaryEmbedding, in a layout that the operator takes.

#ifndef GRAPHIR_PASSES_ROTARY_EMITTER_H_
#define GRAPHIR_PASSES_ROTARY_EMITTER_H_

#include "graphir/pass/rewrite.h"
#include "passes/rotary/site.h"
#include "passes/rotary/tables.h"

namespace graphir::rotary {

// Returns what replaces the rewrite's site, computed in `type`. Null after a
// refusal.
Value* EmitSite(const Site& site, ElementType type, Tables& tables,
                Rewrite& rewrite);

}  // namespace graphir::rotary

#endif  // GRAPHIR_PASSES_ROTARY_EMITTER_H_
