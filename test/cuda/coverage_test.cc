// Each operator that a built-in target can write has a CUDA kernel, or a reason
// here to have none.

#include <map>
#include <string>
#include <string_view>

#include "absl/strings/str_split.h"
#include "catch2/catch_test_macros.hpp"
#include "graphir/ops/circle.h"
#include "graphir/pass/target.h"
#include "kernels/cuda/backend/operators.h"

namespace graphir {
namespace {

struct Excuse {
  std::string_view reason;
  std::string_view operators;
};

constexpr Excuse kExcuses[] = {
    {"It moves no element, or only makes a tensor from sizes.",
     "ConstantOfShape Dropout EyeLike Flatten Identity Range Reshape Shape "
     "Size "
     "Squeeze Unsqueeze"},
    {"It gives flags, indices or bits, which are the same on any device.",
     "And ArgMax ArgMin BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr "
     "BitwiseXor "
     "Equal Greater GreaterOrEqual Hardmax IsInf IsNaN Less LessOrEqual "
     "NonZero Not OneHot Or Xor"},
    {"It copies or picks elements, which is the same on any device, and is no "
     "fused operator.",
     "CenterCropPad Compress DepthToSpace GatherElements GatherND MaxUnpool "
     "Pad "
     "ReduceMin ReverseSequence SpaceToDepth TensorScatter TopK Trilu Unique"},
    {"It rounds to a whole number or to a type, which is the same on any "
     "device.",
     "CastLike Ceil Floor Round Sign"},
    {"It runs a graph, whose nodes go to the device, or only holds tensors.",
     "ConcatFromSequence If Loop Optional OptionalGetElement "
     "OptionalHasElement Scan "
     "SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
     "SequenceLength SequenceMap SplitToSequence"},
    {"It is random, so no rewrite of it is checked.",
     "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform "
     "RandomUniformLike"},
    {"It works on strings.",
     "RegexFullMatch StringConcat StringNormalizer StringSplit "
     "TfIdfVectorizer"},
    {"It is quantised, and the kernels take only floats.",
     "ConvInteger DequantizeLinear DynamicQuantizeLinear MatMulInteger "
     "QLinearConv "
     "QLinearMatMul QuantizeLinear"},
    {"No fusion writes it.",
     "Acos Acosh AffineGrid Asin Asinh Atan Atanh AveragePool "
     "BatchNormalization BlackmanWindow "
     "Celu Col2Im ConvTranspose Cos Cosh CumProd CumSum DFT DeformConv Det "
     "Einsum Elu "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HammingWindow "
     "HannWindow LRN "
     "LogSoftmax LpNormalization LpPool MaxPool MaxRoiPool Mean "
     "MeanVarianceNormalization "
     "MelWeightMatrix Mish Mod NegativeLogLikelihoodLoss NonMaxSuppression RNN "
     "ReduceL1 ReduceL2 "
     "ReduceLogSum ReduceLogSumExp ReduceProd ReduceSumSquare Resize RoiAlign "
     "STFT Scatter "
     "ScatterElements ScatterND Selu Shrink SimplifiedLayerNormalization Sin "
     "Sinh "
     "SoftmaxCrossEntropyLoss Softplus Softsign Sum Tan ThresholdedRelu "
     "Upsample"},
};

// The same for com.microsoft.
constexpr Excuse kRuntimeExcuses[] = {
    {"It is quantised, and the kernels take only floats.",
     "DequantizeLinear DynamicQuantizeMatMul GatherBlockQuantized "
     "MatMulIntegerToFloat "
     "MatMulNBits QAttention QGemm QLinearAdd QLinearAveragePool QLinearConcat "
     "QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearSigmoid "
     "QLinearSoftmax QuantizeLinear"},
    {"Only ONNX Runtime's own tools write it.",
     "Attention BiasAdd BiasSplitGelu EmbedLayerNormalization FusedGemm "
     "GroupQueryAttention"},
};

// By the name that Op::ToString gives.
std::map<std::string, std::string_view> Reasons() {
  std::map<std::string, std::string_view> reasons;
  const auto add = [&](std::string_view domain, const Excuse& excuse) {
    for (const std::string_view name : absl::StrSplit(excuse.operators, ' '))
      reasons.emplace(Op(domain, name).ToString(), excuse.reason);
  };
  for (const Excuse& excuse : kExcuses) add("", excuse);
  for (const Excuse& excuse : kRuntimeExcuses) add(ort::kDomain, excuse);
  return reasons;
}

// What the targets' tables allow, and what passes may ask their lowerings for.
// Circle's builtins are left out: each runs as the standard operators that its
// CPU kernel is made of.
std::map<std::string, Op> WritableOperators() {
  std::map<std::string, Op> operators;
  const auto add = [&](Op op) {
    if (op.domain() != circle::kDomain) operators.emplace(op.ToString(), op);
  };
  for (const Target& target : BuiltinTargets()) {
    for (const Op op : target.legal.operators()) add(op);
    for (const auto& [op, lowering] : target.lowerings) add(op);
  }
  return operators;
}

TEST_CASE("each operator that a target can write has a kernel or a reason") {
  const cuda::OperatorTable kernels = cuda::AllOperators();
  std::map<std::string, std::string_view> reasons = Reasons();
  for (const auto& [name, op] : WritableOperators()) {
    const bool has_kernel = kernels.contains(op);
    const bool has_reason = reasons.erase(name) > 0;
    CAPTURE(name, has_kernel, has_reason);
    CHECK(has_kernel != has_reason);
  }
  for (const auto& [name, reason] : reasons)
    FAIL_CHECK("no target writes " << name
                                   << ", which has the reason: " << reason);
}

}  // namespace
}  // namespace graphir
