// Says why something that looks like a recurrent cell is not a GRU's.

#ifndef GRAPHIR_PASSES_FUSE_GRU_EXPLAINER_H_
#define GRAPHIR_PASSES_FUSE_GRU_EXPLAINER_H_

#include <cstdint>
#include <unordered_set>

#include "graphir/pass/pass.h"
#include "passes/fuse/gru/rows.h"

namespace graphir::gru {

// Notes the near misses among the nodes of `graph`, if they are wanted. Steps
// are alike, so each reason is given once, where it first applies.
// `recognised` has the ids of nodes that need no explaining.
void ExplainMisses(const Graph& graph, const IndexScope& scope,
                   PassContext& context,
                   const std::unordered_set<uint32_t>& recognised = {});

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_EXPLAINER_H_
