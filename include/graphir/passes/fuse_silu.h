// fuse-silu: x * Sigmoid(x) becomes Swish.

#ifndef GRAPHIR_PASSES_FUSE_SILU_H_
#define GRAPHIR_PASSES_FUSE_SILU_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// For f32, f16 and bf16.
//
// The target onnx does not run it by default: ONNX Runtime runs Swish more
// slowly than the formula, and loads it only at opset 24.
Pass FuseSilu();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_SILU_H_
