// Replaces a run of steps, each of which hands its state to the next.

#ifndef GRAPHIR_PASSES_FUSE_GRU_CHAIN_H_
#define GRAPHIR_PASSES_FUSE_GRU_CHAIN_H_

#include <span>

#include "graphir/pass/pass.h"
#include "passes/fuse/gru/cell.h"

namespace graphir::gru {

// Whether `next` goes on from `cell` with the same weights.
bool Continues(const Cell& cell, const Cell& next);

// The last step must have all its weights.
Pass::Result FuseChain(std::span<const Cell> chain, const IndexScope& scope,
                       PassContext& context);

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_CHAIN_H_
