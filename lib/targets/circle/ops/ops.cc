#include "lib/targets/circle/ops/ops.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "graphir/ops/standard.h"

namespace graphir::circle {
namespace {

// A test holds these lists to TFLite's schema.
constexpr std::string_view kArithmetic =
    "ADD ADD_N CONCATENATION DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER "
    "GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM MUL NOT_EQUAL POW "
    "SQUARED_DIFFERENCE SUB";
constexpr std::string_view kOtherPure =
    "ABS ARG_MAX ARG_MIN ATAN2 AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND"
    " BCQ_FULLY_CONNECTED BCQ_GATHER BITCAST BITWISE_XOR BROADCAST_ARGS "
    "BROADCAST_TO BUCKETIZE CAST CEIL COMPLEX_ABS CONCAT_EMBEDDINGS CONV_2D "
    "CONV_3D CONV_3D_TRANSPOSE COS CUMSUM DENSIFY DEPTHWISE_CONV_2D "
    "DEPTH_TO_SPACE DEQUANTIZE DILATE DYNAMIC_UPDATE_SLICE ELU "
    "EMBEDDING_LOOKUP EMBEDDING_LOOKUP_SPARSE EXP EXPAND_DIMS FAKE_QUANT FILL"
    " FLOOR FULLY_CONNECTED GATHER GATHER_ND GELU GRU HARD_SWISH "
    "HASHTABLE_LOOKUP IF IMAG INSTANCE_NORM L2_NORMALIZATION L2_POOL_2D "
    "LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND LOGICAL_NOT "
    "LOGICAL_OR LOGISTIC LOG_SOFTMAX LSH_PROJECTION MATRIX_DIAG "
    "MATRIX_SET_DIAG MAX_POOL_2D MEAN MIRROR_PAD NEG NON_MAX_SUPPRESSION_V4 "
    "NON_MAX_SUPPRESSION_V5 ONE_HOT PACK PAD PADV2 PRELU QUANTIZE RANGE RANK "
    "REAL REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD "
    "REDUCE_WINDOW RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE "
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 "
    "RFFT2D RIGHT_SHIFT RMS_NORM ROPE ROUND RSQRT SCATTER_ND SEGMENT_SUM "
    "SELECT SELECT_V2 SHAPE SIGN SIN SKIP_GRAM SLICE SOFTMAX "
    "SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT SPLIT_V SQRT "
    "SQUARE SQUEEZE STABLEHLO_ABS STABLEHLO_ADD STABLEHLO_AND "
    "STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CASE STABLEHLO_CBRT STABLEHLO_CLAMP"
    " STABLEHLO_COMPARE STABLEHLO_COMPOSITE STABLEHLO_CONCATENATE "
    "STABLEHLO_CONVERT STABLEHLO_CONVOLUTION STABLEHLO_COSINE "
    "STABLEHLO_DIVIDE STABLEHLO_DOT_GENERAL STABLEHLO_DYNAMIC_SLICE "
    "STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR "
    "STABLEHLO_GATHER STABLEHLO_IOTA STABLEHLO_LOG STABLEHLO_LOGISTIC "
    "STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY STABLEHLO_NEGATE "
    "STABLEHLO_OR STABLEHLO_PAD STABLEHLO_POWER STABLEHLO_REDUCE "
    "STABLEHLO_REDUCE_WINDOW STABLEHLO_REMAINDER STABLEHLO_RESHAPE "
    "STABLEHLO_RNG_BIT_GENERATOR STABLEHLO_RSQRT STABLEHLO_SCATTER "
    "STABLEHLO_SELECT STABLEHLO_SHIFT_LEFT STABLEHLO_SLICE STABLEHLO_SORT "
    "STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_TRANSPOSE STABLEHLO_WHILE "
    "STRIDED_SLICE SUM TANH TILE TOPK_V2 TRANSPOSE TRANSPOSE_CONV UNIQUE "
    "UNPACK UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD "
    "UNSORTED_SEGMENT_SUM WHERE WHILE ZEROS_LIKE";
constexpr std::string_view kRandom =
    "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM";
// They read or write state, or may do anything.
constexpr std::string_view kStateful =
    "ASSIGN_VARIABLE ATTENTION BIDIRECTIONAL_SEQUENCE_LSTM "
    "BIDIRECTIONAL_SEQUENCE_RNN CALL CALL_ONCE DELEGATE HASHTABLE "
    "HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE LSTM READ_VARIABLE RNN "
    "RUN_MODEL STABLEHLO_CUSTOM_CALL SVDF UNIDIRECTIONAL_SEQUENCE_LSTM "
    "UNIDIRECTIONAL_SEQUENCE_RNN VAR_HANDLE";

constexpr Twin kTwins[] = {
    {"ABS", "Abs", 1},
    {"ADD", "Add", 2, "pot_scale_int16"},
    {"CAST", "Cast", 1, "in_data_type", "out_data_type"},
    {"CEIL", "Ceil", 1},
    {"CONCATENATION", "Concat", 0, "axis"},
    {"COS", "Cos", 1},
    {"DIV", "Div", 2},
    {"ELU", "Elu", 1},
    {"EQUAL", "Equal", 2},
    {"EXP", "Exp", 1},
    {"FLOOR", "Floor", 1},
    {"GELU", "Gelu", 1, "approximate"},
    {"GREATER", "Greater", 2},
    {"GREATER_EQUAL", "GreaterOrEqual", 2},
    {"HARD_SWISH", "HardSwish", 1},
    {"LESS", "Less", 2},
    {"LESS_EQUAL", "LessOrEqual", 2},
    {"LOG", "Log", 1},
    {"LOGICAL_AND", "And", 2},
    {"LOGICAL_NOT", "Not", 1},
    {"LOGICAL_OR", "Or", 2},
    {"LOGISTIC", "Sigmoid", 1},
    {"MAXIMUM", "Max", 2},
    {"MINIMUM", "Min", 2},
    {"MUL", "Mul", 2},
    {"NEG", "Neg", 1},
    {"POW", "Pow", 2},
    {"RELU", "Relu", 1},
    {"ROUND", "Round", 1},
    {"SELECT_V2", "Where", 3},
    {"SIGN", "Sign", 1},
    {"SIN", "Sin", 1},
    {"SQRT", "Sqrt", 1},
    {"SUB", "Sub", 2, "pot_scale_int16"},
    {"TANH", "Tanh", 1},
};

// Any option but the twin's own, such as a fused activation, makes it another
// operator.
std::optional<StandardForm> AsStandard(const Node& node, const Twin& twin,
                                       Op op) {
  if (!IsOrdinary(node, twin.num_inputs) ||
      !HasOnly(node, {twin.option, twin.other_option}))
    return std::nullopt;
  if (op == ops::kCast)
    return {{op, {{"to", node.output(0)->declared_type().element_type()}}}};
  if (op != ops::kConcat && op != ops::kGelu) return {{op}};
  const auto number = node.attributes().GetOr<int64_t>(twin.option, 0);
  if (!number) return std::nullopt;
  if (op == ops::kConcat) return {{op, {{"axis", *number}}}};
  if (*number == 0) return {{op}};
  return {{op, {{"approximate", "tanh"}}}};
}

void AddTwin(OpTable& table, const Twin& twin) {
  const Op op(twin.standard);
  table.Edit(twin.builtin, [&](OpInfo& info) {
    info.traits = table.at(op).traits;
    // The standard rule also follows the elements of shape tensors, which an
    // activation would change.
    info.infer_types = [rule = table.at(op).infer_types](TypeContext& c) {
      if (c.node().attributes().Find("fused_activation_function"))
        return InferBroadcast(c);
      rule(c);
    };
    info.as_standard = [twin, op](const Node& node) {
      return AsStandard(node, twin, op);
    };
  });
}

void AddTraits(OpTable& table) {
  using enum Trait;
  table.AddTrait(
      "FLOOR_DIV FLOOR_MOD LEAKY_RELU NOT_EQUAL PRELU RELU6 RELU_0_TO_1 "
      "RELU_N1_TO_1 RSQRT SELECT SQUARE SQUARED_DIFFERENCE",
      kElementwise);
  table.AddTrait("NOT_EQUAL", kCompares);
  table.AddTrait("EXPAND_DIMS RESHAPE SQUEEZE", kReshapes);
  table.AddTrait(
      "BROADCAST_TO GATHER GATHER_ND SLICE SPLIT SPLIT_V STRIDED_SLICE TILE "
      "TRANSPOSE UNPACK",
      kSelects);
  table.AddTrait("PACK", kJoins);
  table.AddTrait("SHAPE", kReadsOnlyShape);
  table.AddTrait("FILL PAD PADV2 SELECT", kNoArithmetic);
  table.Edit("EMBEDDING_LOOKUP SELECT SELECT_V2 SPLIT",
             [](OpInfo& info) { info.data_operand = 1; });
  table.Edit("CONV_3D_TRANSPOSE TRANSPOSE_CONV",
             [](OpInfo& info) { info.data_operand = 2; });
  table.SetRole("EMBEDDING_LOOKUP", 0, Role::kIndices);
  table.SetRole("GATHER", 1, Role::kIndices);
  table.SetRole("FILL", 0, Role::kShape);
  table.SetRole("BROADCAST_TO RESHAPE", 1, Role::kShape);
  table.SetRole("SPLIT_V", 1, Role::kPartSizes);
  table.SetRole("LOG_SOFTMAX SOFTMAX", 0, Role::kScores);
}

}  // namespace

std::span<const Twin> Twins() { return kTwins; }

bool HasOnly(const Node& node, Options options) {
  return std::ranges::all_of(node.attributes(), [&](const NamedAttribute& a) {
    return std::ranges::count(options, a.name) > 0;
  });
}

bool IsOrdinary(const Node& node, size_t num_inputs) {
  return node.outputs().size() == 1 && node.output(0) &&
         (num_inputs == 0 || node.inputs().size() == num_inputs) &&
         AreEncodedLike(*node.output(0), node.inputs()) &&
         (node.op() == kConcatenation || IsPlain(*node.output(0))) &&
         Applies(node, node.op());
}

void AddOps(OpTable& table) {
  table.set_domain(kDomain);
  table.Add(kArithmetic,
            {.effect = Effect::kNone, .inputs_share_element_type = true});
  table.Add(kOtherPure, {Effect::kNone});
  table.Add(kRandom, {Effect::kRandom});
  table.Add(kStateful, {Effect::kUnknown});
  table.Add("stored", {Effect::kNone});
  for (const Twin& twin : kTwins) AddTwin(table, twin);
  AddTraits(table);
  AddShapeRules(table);
  AddBuiltinOperationRules(table);

  table.set_domain(kCustomDomain);
  table.Add("Convolution2DTransposeBias", {Effect::kNone});
  for (const std::string_view name : {"Erf", "FlexErf"}) {
    table.Add(name, {Effect::kNone});
    // TensorFlow puts the element type into the options.
    AddTwin(table, {name, "Erf", 1, "custom_options"});
  }
}

}  // namespace graphir::circle
