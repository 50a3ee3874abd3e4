// fuse-gelu: GELU's erf, tanh and sigmoid formulas become one operator each.

#ifndef GRAPHIR_PASSES_FUSE_GELU_H_
#define GRAPHIR_PASSES_FUSE_GELU_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// For f32, f16 and bf16. Counts gelu.erf, gelu.tanh and gelu.sigmoid.
//
// Casts within the formula are absorbed. Casts around it stay, so a GELU that
// the exporter lifted to float32 still runs in float32. Circle's GELU is
// written only in float32.
Pass FuseGelu();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_GELU_H_
