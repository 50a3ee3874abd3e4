// fuse-norm: the formulas of layer and RMS normalisation become
// LayerNormalization and RMSNormalization. docs/norms.md lists the spellings.

#ifndef GRAPHIR_PASSES_FUSE_NORM_H_
#define GRAPHIR_PASSES_FUSE_NORM_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// For f32, f16 and bf16.
Pass FuseNorm();

// fuse-group-norm: PyTorch's group normalisation, from opset 23.
Pass FuseGroupNorm();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_NORM_H_
