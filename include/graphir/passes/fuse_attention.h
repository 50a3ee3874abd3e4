// fuse-attention: turns softmax(scale · Q·Kᵀ + masks) · V into one operator.
// docs/fusions.md has the main forms and limits. These are the details.
//
// The products may have their operands in either order, and the Softmax any
// axis. Scales must be positive. Masks may lie between Reshapes, as in Swin and
// BART. One product with a Softmax for each direction, as in LightGlue, gives
// two operators. A RotaryEmbedding on the way moves to the new layout. The
// Concat with a cache stays outside in float16, and if the mask is computed
// from it or applied by a Where.
//
// All masks, causal ones included, become one that is added, and one that is
// known to hide nothing is dropped. Each key that a Where hides from all
// queries is set to 0, so the unused places of a cache may hold anything.
// Scores that a causal Where hides are still computed, and count towards the
// range in which results agree. A query that sees no key keeps its result:
// - Under the lowest float32 it gives the mean of the values. From opset 23 the
//   mask moves by one unit in the last place, as ONNX Runtime 1.32's Attention
//   gives 0 for the lowest float itself.
// - Under -inf with the NaN guard it gives 0, and the guard moves to the
//   result.
// - Under -inf without the guard it gave NaN, and now gives NaN or 0.
//
// The operators broadcast only a mask, and only along its batch and heads.
// Where the declared shapes allow any other broadcast, the pass adds an Expand.
// Axes that have the same symbol need none. The rank-4 form is written where
// the width of the values is symbolic.
//
// Besides the cases in the manual, a site stays if it has:
// - a Max with a number above -1e38;
// - a batch of several axes, or an axis that an Einsum sums over, that might be
//   1 in one operand and not in another;
// - below opset 14, several dynamic axes that must be regrouped;
// - for the target onnxruntime, bfloat16;
// - for MultiHeadAttention, heads of a symbolic number or size.
//
// These stay because they would be slower fused:
// - for MultiHeadAttention, grouped heads, and a broadcast mask that it would
//   need in full for every batch entry and head. Opset 23 fuses the former, and
//   in float32 the latter;
// - for onnxruntime, float16 with a mask, one query, no past and no groups;
// - positions before the batch, as in nn.MultiheadAttention, if that would need
//   extra Transposes.
//
// Nothing guards ONNX Runtime's Attention against empty operands, other than
// the past, which it takes. An If costs 2 µs, which is 8 to 14% of a site with
// 32 tokens, or of a decoding step after 128.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Asks the target for Attention. The Reshapes and Transposes round a site go
// with it, and so do those round an Attention that the model has already. It
// finds the most after Simplify, which folds computed scales and shapes.
Pass FuseAttention();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_H_
