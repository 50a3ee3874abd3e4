// Finds the steps that run one cell after another, and replaces them.

#ifndef GRAPHIR_PASSES_FUSE_GRU_SEQUENCES_H_
#define GRAPHIR_PASSES_FUSE_GRU_SEQUENCES_H_

#include <cstdint>
#include <span>
#include <unordered_set>

#include "graphir/ops/loop_view.h"
#include "graphir/pass/pass.h"
#include "passes/fuse/gru/cell.h"
#include "passes/fuse/gru/rows.h"

namespace graphir::gru {

// The loop goes only if each result that is used can be had without it.
Pass::Result FuseLoop(Node& node, const experimental::LoopView& loop,
                      PassContext& context);

// In a loop's body, a lone step on a carried state is left for FuseLoop, which
// also reports the near misses there.
Pass::Result FuseUnrolled(Graph& graph, bool is_loop_body,
                          PassContext& context);

// At a Gather or Slice of the last step of a GRU's states.
Pass::Result TakeLastState(Node& node, PassContext& context);

// Whether `next` goes on from `cell` with the same weights.
bool Continues(const Cell& cell, const Cell& next);

// The last step must have all its weights.
Pass::Result FuseChain(std::span<const Cell> chain, const IndexScope& scope,
                       PassContext& context);

// Notes the near misses among the nodes of `graph`, if they are wanted. Steps
// are alike, so each reason is given once, where it first applies.
// `recognised` has the ids of nodes that need no explaining.
void ExplainMisses(const Graph& graph, const IndexScope& scope,
                   PassContext& context,
                   const std::unordered_set<uint32_t>& recognised = {});

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_SEQUENCES_H_
