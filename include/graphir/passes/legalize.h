// The passes that fit a model to a backend; see docs/backends.md.
//
//   npu.has_fallback = true;  // What stays illegal is then no error.
//   Pipeline pipeline({.target = npu});
//   pipeline.Add(Legalize()).Add(Partition());

#ifndef GRAPHIR_PASSES_LEGALIZE_H_
#define GRAPHIR_PASSES_LEGALIZE_H_

#include <cstdint>

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Rewrites each node that fails CheckLegal for the target. Decompositions chain
// until all is legal, and of several ways the one with the fewest nodes is
// taken. Each step is a checked Rewrite. It also folds constants, and without a
// fallback it inlines functions and unrolls loops.
//
// A node with no such way stays as it is, and is reported. Unless the target
// has a fallback, the pass then fails, and lists them all. Linear in the nodes.
//
// A loop that draws random numbers is not unrolled. Erf, Softplus, Mish and the
// trigonometric functions are not decomposed in float64. These sizes must be
// static: the steps of a recurrent layer, the length of a DFT, the axes that a
// Resize changes or along which an AveragePool strides, the axis of ArgMax or
// CumSum, the channels of GroupNormalization, and the image of a GridSample or
// of a Conv in three dimensions.
Pass Legalize();

// Moves the legal nodes into functions, called `part_0` and so on in the domain
// that the target's name gives. There are as few as dependencies allow, and
// regions have their own. It first does InlineFunctions for other domains. For
// ONNX, and a target with a table or limits. Linear in the nodes.
//
// Operators with unknown effects keep their order. Constants move into a part
// if they are short, or if only it uses them.
Pass Partition();

// Brings an ONNX model down to at most `opset`, and legalises what that lacks.
// It inlines functions. It fails if any node or call cannot follow.
Pass LowerOpset(int64_t opset);

// Replaces each call of an ONNX model's functions by a copy of the body. A call
// that passes a graph stays, and so does one that the target's table lists.
Pass InlineFunctions();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_LEGALIZE_H_
