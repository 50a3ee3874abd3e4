// Fuses steps that are written out one after another.

#ifndef GRAPHIR_PASSES_FUSE_GRU_UNROLLED_H_
#define GRAPHIR_PASSES_FUSE_GRU_UNROLLED_H_

#include "graphir/pass/pass.h"

namespace graphir::gru {

// In a loop's body, a lone step on a carried state is left for FuseLoop, which
// also reports the near misses there.
Pass::Result FuseUnrolled(Graph& graph, bool is_loop_body,
                          PassContext& context);

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_UNROLLED_H_
