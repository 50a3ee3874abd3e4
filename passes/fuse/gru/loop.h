// Fuses a loop that runs one step of a GRU, or of several, in each trip.

#ifndef GRAPHIR_PASSES_FUSE_GRU_LOOP_H_
#define GRAPHIR_PASSES_FUSE_GRU_LOOP_H_

#include "graphir/ops/loop_view.h"
#include "graphir/pass/pass.h"

namespace graphir::gru {

// The loop goes only if each result that is used can be had without it.
Pass::Result FuseLoop(Node& node, const experimental::LoopView& loop,
                      PassContext& context);

}  // namespace graphir::gru

#endif  // GRAPHIR_PASSES_FUSE_GRU_LOOP_H_
