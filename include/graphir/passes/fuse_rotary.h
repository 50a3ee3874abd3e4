// fuse-rotary: turns a rotary position embedding, half-split or interleaved,
// into one operator. docs/fusions.md has the formulas.
//
// Any mix of Slice, Split, Gather and reshapes may cut out the channels. The
// batch, heads and positions may be ordered [B,H,S,D], [B,S,H,D] or [S,B,H,D].
// The formula matches through Casts among f16, bf16 and f32, and the operator
// computes in the widest of those types. ONNX Runtime's kernels need a row of
// the tables for each token, and com.microsoft's needs position ids, so a few
// nodes may be added to compute those.
//
// For rotary.turned, each table must trace back, within 64 nodes, to a Concat
// of one value with itself, a Tile, an Expand, or a constant with equal
// entries.
//
// Besides the cases in the manual, these stay:
// - a rotation by a 2×2 matrix for each pair;
// - float64, and bfloat16 for the targets onnxruntime and webgpu;
// - for com.microsoft's operator, a partial rotation with a symbolic number of
//   heads, and below opset 11 a dynamic length or tables for each batch entry.

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Run it after Simplify, which makes equal values one.
Pass FuseRotary();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_H_
