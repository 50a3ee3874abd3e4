// fuse-norm: the formulas of layer and RMS normalisation become
// LayerNormalization and RMSNormalization. docs/fusions.md lists the formulas.
//
// The variance may be mean((x - mean)²) or mean(x²) - mean², clamped at 0 or
// not. A mean square may come from ReduceSumSquare or a squared ReduceL2, and
// in Circle the root from RSQRT. No builtin is a layer norm.
//
// - A layer norm over axis 1 of [batch, channel, ...] gets a Transpose on each
//   side. InstanceNormalization needs a static number of channels, and float32
//   or float16.
// - A scale or bias that is not known to have the sizes of the normalised axes
//   stays a separate Mul or Add, and norm.layer-expanded does not match with
//   it.
// - ONNX Runtime refuses a normalised axis of size 0. Where that size is
//   dynamic, the operator gets a Reshape on each side, and its scale and bias
//   stay outside.
// - A float32 norm between Casts from and to float16 becomes a float16
//   operator, unless float16 cannot hold the scale and bias. PyTorch's float64
//   steps within it are absorbed. ONNX Runtime 1.24 runs the float16 operators
//   more slowly than their formulas, and 1.32 runs them faster.
// - Float64 stays, as the operators compute in float32. So does bfloat16 for
//   the targets onnxruntime and webgpu.
//
// Below opset 23, those targets write a float32 RMS norm over the last axis, at
// rank 2 or 3, as SkipSimplifiedLayerNormalization(x, x, scale) with four times
// the epsilon. One that is spelt with Pow and x / Sqrt(...) stays, as the
// runtime's optimiser makes a faster operator of it. Below opset 17 a layer
// norm stays: SkipLayerNormalization is slower, and ONNX's checker rejects the
// LayerNormalization that the runtime would accept there.

#ifndef GRAPHIR_PASSES_FUSE_NORM_H_
#define GRAPHIR_PASSES_FUSE_NORM_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// For f32, f16 and bf16.
Pass FuseNorm();

// fuse-group-norm: PyTorch's group normalisation, from opset 23.
//
// For f32 and f16. It sets `stash_type` to float64, as the variance in ONNX's
// definition of the operator cancels in float32.
Pass FuseGroupNorm();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_NORM_H_
