// fuse-gru: a GRU that is spelt out, as a loop or step by step, becomes one
// operator. docs/recurrent.md says what is recognised.

#ifndef GRAPHIR_PASSES_FUSE_GRU_H_
#define GRAPHIR_PASSES_FUSE_GRU_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Counts its rewrites as gru.loop, gru.unrolled and gru.step.
Pass FuseGru();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_GRU_H_
