// fuse-runtime: merges neighbours into ONNX Runtime's own operators. It is for
// the targets that have those, and comes last, as other passes do not see into
// them.

#ifndef GRAPHIR_PASSES_FUSE_RUNTIME_H_
#define GRAPHIR_PASSES_FUSE_RUNTIME_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct FuseRuntimeOptions {
  // Also merges an Add into the LayerNormalization or RMSNormalization after
  // it. That is faster on ONNX Runtime 1.24's CPU provider, and slower on 1.32.
  bool residual_norm = false;
};

// FusedConv needs constant float32 weights. The Skip operators need f32 or f16,
// two addends of one shape and of rank 2 or 3, and weights of rank 1. They
// absorb the Add of a bias too. Their kernels do not compare the addends'
// batches, so a dynamic batch keeps an Expand in place of the residual Add.
Pass FuseRuntime(const FuseRuntimeOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_RUNTIME_H_
