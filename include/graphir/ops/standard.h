// The standard ONNX operators that graphir's own code names. Any other is
// `Op("Name")`; the two compare equal.

#ifndef GRAPHIR_OPS_STANDARD_H_
#define GRAPHIR_OPS_STANDARD_H_

#include "graphir/ir/op.h"

#pragma GCC visibility push(default)
namespace graphir::ops {

inline const Op kAbs("Abs");
inline const Op kAdd("Add");
inline const Op kAnd("And");
inline const Op kAttention("Attention");
inline const Op kBatchNormalization("BatchNormalization");
inline const Op kCast("Cast");
inline const Op kCastLike("CastLike");
inline const Op kClip("Clip");
inline const Op kConcat("Concat");
inline const Op kConstant("Constant");
inline const Op kConstantOfShape("ConstantOfShape");
inline const Op kConv("Conv");
inline const Op kConvTranspose("ConvTranspose");
inline const Op kCumSum("CumSum");
inline const Op kDiv("Div");
inline const Op kDropout("Dropout");
inline const Op kEinsum("Einsum");
inline const Op kErf("Erf");
inline const Op kExpand("Expand");
inline const Op kFlatten("Flatten");
inline const Op kGather("Gather");
inline const Op kGelu("Gelu");
inline const Op kGemm("Gemm");
inline const Op kGru("GRU");
inline const Op kIdentity("Identity");
inline const Op kIf("If");
inline const Op kInstanceNormalization("InstanceNormalization");
inline const Op kLayerNormalization("LayerNormalization");
inline const Op kLoop("Loop");
inline const Op kLstm("LSTM");
inline const Op kMatMul("MatMul");
inline const Op kMax("Max");
inline const Op kMin("Min");
inline const Op kMul("Mul");
inline const Op kNeg("Neg");
inline const Op kNot("Not");
inline const Op kPad("Pad");
inline const Op kPow("Pow");
inline const Op kRange("Range");
inline const Op kReciprocal("Reciprocal");
inline const Op kReduceMean("ReduceMean");
inline const Op kRelu("Relu");
inline const Op kReshape("Reshape");
inline const Op kRMSNormalization("RMSNormalization");
inline const Op kRotaryEmbedding("RotaryEmbedding");
inline const Op kScan("Scan");
inline const Op kShape("Shape");
inline const Op kSigmoid("Sigmoid");
inline const Op kSlice("Slice");
inline const Op kSoftmax("Softmax");
inline const Op kSplit("Split");
inline const Op kSqrt("Sqrt");
inline const Op kSqueeze("Squeeze");
inline const Op kSub("Sub");
inline const Op kSwish("Swish");
inline const Op kTanh("Tanh");
inline const Op kTile("Tile");
inline const Op kTranspose("Transpose");
inline const Op kUnsqueeze("Unsqueeze");
inline const Op kWhere("Where");

}  // namespace graphir::ops
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_STANDARD_H_
