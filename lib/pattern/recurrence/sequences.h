// Finds the steps that run one cell after another, and replaces them.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_SEQUENCES_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_SEQUENCES_H_

#include <cstdint>
#include <span>
#include <unordered_set>

#include "graphir/ops/loop_view.h"
#include "graphir/pass/pass.h"
#include "lib/pattern/recurrence/cell.h"

namespace graphir::recurrence {

// The loop goes only if each result that is used can be had without it.
Pass::Result ReplaceLoop(const Formula& formula, Node& node,
                         const experimental::LoopView& loop,
                         PassContext& context);

// In a loop's body, a lone step on a carried state is left for ReplaceLoop,
// which also reports the near misses there.
Pass::Result ReplaceUnrolled(const Formula& formula, Graph& graph,
                             bool is_loop_body, PassContext& context);

// The last step must have all its weights.
Pass::Result ReplaceChain(const Formula& formula, std::span<const Cell> chain,
                          const IndexScope& scope, PassContext& context);

// Notes the near misses among the nodes of `graph`, if they are wanted. Steps
// are alike, so each reason is given once, where it first applies.
// `recognised` has the ids of nodes that need no explaining.
void ExplainMisses(const Formula& formula, const Graph& graph,
                   const IndexScope& scope, PassContext& context,
                   const std::unordered_set<uint32_t>& recognised = {});

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_SEQUENCES_H_
