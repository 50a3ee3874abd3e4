// simplify, fold-constants and cse: leave less to compute. docs/passes.md
// introduces the steps, and says what they do not keep. These are the details.
//
// Folding:
// - It leaves random operators, quantisation and dequantisation, Casts that
//   widen 8-bit weights, and Casts whose result ONNX leaves undefined.
// - It leaves what ONNX Runtime computes against the specification: NonZero of
//   a scalar, a Resize that keeps its shape, and a SplitToSequence with a
//   scalar `split` and `keepdims = 0`. The evaluator and the conversions drop
//   the axis of the last, as that runtime does.
// - Runtimes differ on NaN and the infinities. So it leaves arithmetic that
//   reads or gives NaN, a Clip that gives an infinity, and in Circle and TFLite
//   all arithmetic that meets one.
// - Float16 is folded in float32, and only a Cast rounds on the way. The nodes
//   stay if float16 cannot hold the result.
// - One sweep may add 64 MiB plus 64 times `max_growth`, and compute that much
//   plus 16 times the size of the weights.
//
// Identities also drop or delay an Expand or ConstantOfShape before an
// elementwise operator, unless broadcasting would be slower.
//
// Chains:
// - A run of lossless Casts, of Slices, or of reshapes becomes one operator or
//   none. So do two Transposes, even with up to 8 elementwise operators on
//   small constants between them. Neg or Not, twice, goes.
// - A reshape that merges axes, a Transpose, and a reshape that splits them
//   again become one Transpose. If they move blocks of a float32 or float16
//   image, they become SpaceToDepth or DepthToSpace.
// - A reshape to a matrix, a Gemm or MatMul, and the reshape back become a
//   MatMul, and an Add for a bias.
// - 2 to 7 Slices that cover a fixed axis of float32 or float16 become a Split.
// - A run of Relu, Clip, Min and Max with constant bounds that do not cross
//   becomes one of them.
// - Clip(x + 3, 0, 6) / 6 and Clip(a * x + b, 0, 1) become HardSigmoid, and x
//   times the first becomes HardSwish from opset 14. Max(x, k * x) with 0 < k <
//   1 becomes LeakyRelu.
// - Two of Mul and Div by float32 or float64 constants between 2^-30 and 2^30
//   become one, unless its constant would be larger than both.
// - A Pad of the spatial axes goes into a Conv, AveragePool, LpPool or MaxPool,
//   even across a Transpose. It must fill with zeros, or for MaxPool with -inf,
//   the lowest float32, or zeros after a Relu. It stays before a pool with
//   `ceil_mode` or dilations, if it is as wide as the window or pads an axis
//   that may be empty, and before an AveragePool that does not count its
//   padding.
// - A Transpose before a Gemm becomes `transA` or `transB`, and one of
//   dequantised weights goes into the weights.
// - A reduction takes in a reshape that puts its axes back.
// - The last step of all the states of a GRU or LSTM becomes its last state.
// - A ScatterND that overwrites every element, in order, becomes its updates.
// - SequenceAt, SequenceLength and ConcatFromSequence of known items become the
//   item, a constant and a Concat.
//
// Shapes:
// - A shape tensor whose elements inference knows becomes a constant, an
//   earlier value with those elements, or a Shape of an input.
// - The Equal and Where with which exporters turn -1 into 1 for Expand become a
//   Concat of sizes.
// - A Reshape by a computed shape gets a constant one, with 0 and -1, unless
//   that would fail on an empty tensor that ran before. A computed 0 copies the
//   input's size; where an output could show that, the sizes count as unknown.
// - With indices from Range, `mask[batch_index, key_index]` becomes the mask,
//   cut to length, and `index >= 0` becomes true.
//
// Scales:
// - BatchNormalization, Neg, and Add, Sub, Mul or Div by a constant for each
//   channel go into a Conv, ConvTranspose, Gemm, BatchNormalization or
//   InstanceNormalization. A Mul for each column goes into a MatMul and its
//   bias, even across a Transpose.
// - Nothing is folded in training mode, if the layer's output has another use,
//   if its weights would overflow, or if they are shared and above
//   `max_growth`. Mul and Div need float32 or float64, and factors between
//   2^-30 and 2^30.
// - An addend below 1e-3 stays, as it may guard a logarithm. x + c - c is a way
//   to round, so an addend also stays if the next node takes it away, or if it
//   is 256 or more. A layer whose bias is that large takes only a
//   BatchNormalization.
//
// A node in a branch or loop body that cannot run on the model's shapes stays,
// with all that leads to it. Folding would expose the fault, and a runtime
// would then refuse the whole model.
//
// In Circle and TFLite:
// - A fold may add 128 bytes by default, about what its operator took.
// - ADD, SUB, MUL, DIV and NEG go into the convolutions and FULLY_CONNECTED,
//   with their activations and even across a reshape. Large shared weights are
//   scaled only if all their layers scale them alike, and never in a model with
//   several signatures.
// - A pad goes into a layer only if its amounts are those of SAME, and not into
//   AVERAGE_POOL_2D.
// - Reshapes with at most one dynamic size also merge with a PACK or UNPACK of
//   one tensor, and across a pad, a SOFTMAX or an elementwise operator with
//   scalar constants.
// - FULLY_CONNECTED absorbs the reshapes round it, and replaces a BATCH_MATMUL
//   by a constant matrix.
// - Two clamps merge if one builtin has their bounds. HARD_SWISH is written
//   only for TFLite, as onert lacks it.
// - x * k + (bias - mean * k) becomes (x - mean) * k + bias.
// - Slices become a split only if they are equal in size.
// - Operators are equal only if their options and quantisation are.
// - Left out are constant Ifs, HardSigmoid, SpaceToDepth, DepthToSpace, and the
//   rules for masks, sequences and ScatterND.

#ifndef GRAPHIR_PASSES_SIMPLIFY_H_
#define GRAPHIR_PASSES_SIMPLIFY_H_

#include <cstdint>

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct SimplifyOptions {
  bool fold_constants = true;
  // Merges equal nodes, and equal constants.
  bool cse = true;
  bool identities = true;
  // Merges neighbouring operators, such as two Casts, or a Pad and a Conv.
  bool chains = true;
  // Replaces shape arithmetic with constants where inference knows the sizes.
  bool shapes = true;
  bool constant_ifs = true;
  // Folds BatchNormalization, or any other constant scale or shift of a layer's
  // channels, into the layer.
  bool scales = true;
  // By how many bytes one fold may make the model's constants larger.
  int64_t max_growth = 4096;
};

// Takes all steps in one sweep, so each builds on what the others found earlier
// in the graph. Run it in Repeat, with dce, to leave nothing over.
//
// Folding, merging and inlining are not checked numerically. A function's body
// is simplified for the calls that it has now, so add no others afterwards.
Pass Simplify(const SimplifyOptions& options = {});

struct FoldConstantsOptions {
  int64_t max_growth = SimplifyOptions().max_growth;
};

// Each is one of those steps alone.
Pass FoldConstants(const FoldConstantsOptions& options = {});
Pass EliminateCommonSubexpressions();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_SIMPLIFY_H_
