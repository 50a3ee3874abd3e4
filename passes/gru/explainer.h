// Says why something that looks like a recurrent cell is not a GRU's.

#ifndef GRAPHIR_PASSES_GRU_EXPLAINER_H_
#define GRAPHIR_PASSES_GRU_EXPLAINER_H_

#include "graphir/ops/index_view.h"
#include "graphir/pass/pass.h"

namespace graphir::gru {

// Notes the near misses among the nodes of `graph`, if they are wanted. Steps
// are alike, so each reason is given once, where it first applies.
void ExplainMisses(const Graph& graph, const IndexScope& scope,
                   PassContext& context);

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_GRU_EXPLAINER_H_
