// fuse-gru: a GRU that is spelt out, as a loop or step by step, becomes one
// operator. docs/gru.md says what is recognised.

#ifndef GRAPHIR_PASSES_FUSE_GRU_H_
#define GRAPHIR_PASSES_FUSE_GRU_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct FuseGruOptions {
  // ONNX Runtime's GRU ends the process if its batch is empty. With this, a GRU
  // whose batch is not static computes one more sample, which is dropped.
  // Without it, the report counts such sites.
  bool guard_empty_batch = false;
};

// Counts its rewrites as gru.loop, gru.unrolled and gru.step.
Pass FuseGru(const FuseGruOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_GRU_H_
