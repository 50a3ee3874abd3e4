#include "lib/ops/builtin_ops.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_split.h"

namespace graphir {
namespace {

struct Introduced {
  int64_t opset;
  std::string_view names;
};

// A test compares this list with libonnx's schemas.
constexpr Introduced kStandardOps[] = {
    {1,
     "Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil "
     "Clip Concat Constant Conv ConvTranspose DepthToSpace Div Dropout Elu "
     "Equal Exp Flatten Floor GRU Gather Gemm GlobalAveragePool GlobalLpPool "
     "GlobalMaxPool Greater HardSigmoid Hardmax Identity If "
     "InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax Loop "
     "LpNormalization LpPool MatMul Max MaxPool MaxRoiPool Mean Min Mul Neg "
     "Not Or PRelu Pad Pow RNN RandomNormal RandomNormalLike RandomUniform "
     "RandomUniformLike Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
     "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare Relu Reshape Selu Shape Sigmoid Size Slice Softmax "
     "Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile "
     "TopK Transpose Unsqueeze Upsample Xor"},
    {7, "Acos Asin Atan Cos Multinomial Sin Tan"},
    {8, "Expand Scan"},
    {9,
     "Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN "
     "MaxUnpool MeanVarianceNormalization NonZero OneHot Scatter Shrink Sign "
     "Sinh TfIdfVectorizer Where"},
    {10,
     "ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression "
     "QLinearConv QLinearMatMul QuantizeLinear Resize ReverseSequence "
     "RoiAlign StringNormalizer ThresholdedRelu"},
    {11,
     "BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear "
     "GatherElements GatherND Range Round ScatterElements ScatterND "
     "SequenceAt SequenceConstruct SequenceEmpty SequenceErase "
     "SequenceInsert SequenceLength SplitToSequence Unique"},
    {12,
     "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss "
     "SoftmaxCrossEntropyLoss"},
    {14, "HardSwish Trilu"},
    {15, "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement"},
    {16, "GridSample"},
    {17,
     "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization "
     "MelWeightMatrix STFT SequenceMap"},
    {18,
     "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im "
     "GroupNormalization Mish"},
    {19, "DeformConv"},
    {20,
     "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit"},
    {23, "Attention RMSNormalization RotaryEmbedding"},
    {24, "Swish TensorScatter"},
    {26, "BitCast CumProd"},
    {27, "CausalConvWithState LinearAttention"},
    {28, "SwiGLU"},
};

constexpr std::string_view kClassicalOps =
    "ArrayFeatureExtractor Binarizer CastMap CategoryMapper DictVectorizer "
    "FeatureVectorizer Imputer LabelEncoder LinearClassifier "
    "LinearRegressor Normalizer OneHotEncoder SVMClassifier SVMRegressor "
    "Scaler TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor "
    "ZipMap";

void AddTraits(OpTable& table) {
  using enum Trait;
  const auto elementwise = [&](std::string_view names, const TypeRule& rule) {
    table.AddTrait(names, kElementwise);
    table.SetTypeRule(names, rule);
  };
  elementwise(
      "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Clip Cos Cosh "
      "Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Log "
      "Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh "
      "Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu",
      InferLikeInput);
  elementwise(
      "Add BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul "
      "PRelu Sub Sum SwiGLU",
      InferBroadcast);
  constexpr std::string_view kComparisons =
      "Equal Greater GreaterOrEqual Less LessOrEqual";
  elementwise(kComparisons, InferPredicate);
  elementwise("And IsInf IsNaN Or Xor", InferPredicate);
  table.AddTrait("Cast Pow Where", kElementwise);
  table.AddTrait(kComparisons, kCompares);
  table.AddTrait(
      "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Max Mean Min Mul Or Sum "
      "Xor",
      kCommutes);

  table.AddTrait("Flatten Reshape Squeeze Unsqueeze", kReshapes);
  table.AddTrait(
      "Expand Gather GatherElements GatherND Identity Slice Split Tile "
      "Transpose",
      kSelects);
  table.AddTrait("Concat", kJoins);
  table.AddTrait("Shape Size", kReadsOnlyShape);
  table.AddTrait("BitCast Cast CastLike ConstantOfShape Pad Trilu Where",
                 kNoArithmetic);
  table.AddTrait(
      "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
      "ReduceMin ReduceProd ReduceSum ReduceSumSquare",
      kReduces);
  table.AddTrait("Conv ConvTranspose GRU Gemm LSTM MatMul RNN",
                 kAppliesWeights);

  table.Edit("Where", [](OpInfo& info) { info.data_operand = 1; });
  table.SetRole("Gather GatherElements GatherND ScatterElements", 1,
                Role::kIndices);
  // Lengths are valid where indices of steps are.
  table.SetRole("GRU LSTM RNN", 4, Role::kIndices);
  table.SetRole("ConstantOfShape", 0, Role::kShape);
  table.SetRole("Expand Reshape", 1, Role::kShape);
  table.SetRole("Split SplitToSequence", 1, Role::kPartSizes);
  table.SetRole("LogSoftmax Softmax", 0, Role::kScores);
  table.SetRole("Attention", 3, Role::kScores);
}

}  // namespace

void OpTable::Add(std::string_view names, const OpInfo& info) {
  for (const std::string_view name : absl::StrSplit(names, ' ')) {
    emplace(Op(domain_, name), info);
  }
}

void OpTable::Edit(std::string_view names,
                   const std::function<void(OpInfo&)>& edit) {
  for (const std::string_view name : absl::StrSplit(names, ' ')) {
    edit(at(Op(domain_, name)));
  }
}

void OpTable::SetTypeRule(std::string_view names, const TypeRule& rule) {
  Edit(names, [&](OpInfo& info) { info.infer_types = rule; });
}

void OpTable::SetOperationRule(std::string_view names,
                               const OperationRule& rule) {
  Edit(names, [&](OpInfo& info) { info.count_operations = rule; });
}

void OpTable::AddTrait(std::string_view names, Trait trait) {
  Edit(names, [&](OpInfo& info) { info.traits.push_back(trait); });
}

void OpTable::SetRole(std::string_view names, size_t operand, Role role) {
  Edit(names, [&](OpInfo& info) {
    info.roles.resize(std::max(info.roles.size(), operand + 1));
    info.roles[operand] = role;
  });
}

OpTable StandardOps() {
  OpTable table;
  table.set_domain("ai.onnx.ml");
  table.Add(kClassicalOps, {.effect = Effect::kNone});
  table.set_domain("");
  for (const auto& [opset, names] : kStandardOps)
    table.Add(names, {.effect = Effect::kNone, .since_version = opset});
  AddTraits(table);

  table.Edit(
      "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform "
      "RandomUniformLike",
      [](OpInfo& info) { info.effect = Effect::kRandom; });
  table.Edit(
      "Add Clip Concat Div Equal Gemm Greater GreaterOrEqual Less LessOrEqual "
      "MatMul Max Mean Min Mod Mul PRelu Range Sub Sum",
      [](OpInfo& info) { info.inputs_share_element_type = true; });

  const auto changed_meaning = [&](std::string_view names, int64_t opset) {
    table.Edit(names,
               [&](OpInfo& info) { info.meaning_since_version = opset; });
  };
  changed_meaning("Resize", 11);
  changed_meaning("Hardmax LogSoftmax Softmax", 13);
  changed_meaning("RoiAlign", 16);
  changed_meaning("DFT GridSample", 20);
  changed_meaning("GroupNormalization", 21);

  // Not BatchNormalization's, whose number selects training mode, nor
  // Attention's present key and value, which must go with the past ones.
  const auto droppable = [&](std::string_view names,
                             const std::vector<size_t>& outputs) {
    table.Edit(names, [&](OpInfo& info) { info.droppable_outputs = outputs; });
  };
  droppable("Dropout MaxPool SoftmaxCrossEntropyLoss", {1});
  droppable("LayerNormalization", {1, 2});
  droppable("Unique", {1, 2, 3});
  droppable("Attention", {3});
  droppable("GRU RNN", {0, 1});
  droppable("LSTM", {0, 1, 2});

  AddTypeRules(table);
  AddLayoutTypeRules(table);
  AddLayerTypeRules(table);
  AddElementRules(table);
  AddOperationRules(table);
  return table;
}

}  // namespace graphir
