#include "lib/ops/circle_ops.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_split.h"
#include "graphir/ops/circle.h"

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

bool IsDynamic(const Type& type) {
  return !std::ranges::all_of(type.dims(), &Dim::is_static);
}

// A file may mark an input as dynamic, and still give what follows from it the
// sizes of one example. Only some operators can make a dynamic size vanish.
bool MayHaveStaleSizes(const Node& node) {
  constexpr std::string_view kPicking[] = {
      "GATHER", "MEAN", "REDUCE_MAX", "SLICE", "STRIDED_SLICE", "SUM"};
  const std::string& name = node.op().name();
  if (name == "SHAPE") return false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    if (!input || !IsDynamic(input->type())) continue;
    const bool may_vanish =
        name == "WHILE" || (i == 0 && std::ranges::count(kPicking, name) > 0);
    if (!may_vanish || !IsDynamic(input->declared_type())) return true;
  }
  return false;
}

// The branches of an IF may differ in size, and a WHILE may change what it
// carries.
Type AsCalleesReturn(const Node& node, const Value& output) {
  Type type = output.declared_type();
  for (const NamedAttribute& attribute : node.attributes()) {
    const auto* reference = attribute.value.get_if<FunctionRef>();
    const Function* callee =
        reference && attribute.name != "cond_subgraph"
            ? node.graph().module().FindFunction(reference->op)
            : nullptr;
    if (!callee || output.index() >= callee->body().outputs().size()) continue;
    type = WithCommonSizes(
        type, callee->body().outputs()[output.index()].value().declared_type());
  }
  return type;
}

// Every tensor of a file has its type, and a lowering declares those it adds.
void UseDeclaredTypes(TypeContext& context) {
  const bool doubtful = MayHaveStaleSizes(context.node());
  for (const Value* output : context.node().outputs()) {
    if (!output) continue;
    const Type declared = AsCalleesReturn(context.node(), *output);
    context.set_result(output->index(),
                       doubtful && !IsDynamic(declared)
                           ? declared.MapDims([](Dim) { return Dim(); })
                           : declared);
  }
}

}  // namespace

Type WithCommonSizes(const Type& stated, const Type& other) {
  if (stated.rank() != other.rank()) return stated;
  auto next = other.dims().begin();
  return stated.MapDims([&](Dim dim) { return dim == *next++ ? dim : Dim(); });
}

void ForEachArgument(const Node& node, const ArgumentVisitor& visit) {
  const size_t first = node.op().name() == "IF" ? 1 : 0;
  if (node.op().domain() != kDomain || node.inputs().size() < first) return;
  for (const NamedAttribute& attribute : node.attributes()) {
    const auto* reference = attribute.value.get_if<FunctionRef>();
    const Function* callee =
        reference ? node.graph().module().FindFunction(reference->op) : nullptr;
    for (size_t i = first; callee && i < node.inputs().size(); ++i) {
      if (node.input(i)) visit(*callee, i - first, node.input(i)->type());
      if (node.op() == kWhile && node.output(i))
        visit(*callee, i, AsCalleesReturn(node, *node.output(i)));
    }
  }
}

void RegisterOps(OpRegistry& registry) {
  const auto add = [&](std::string_view domain, std::string_view names,
                       OpInfo info) {
    info.infer_types = UseDeclaredTypes;
    for (const std::string_view name : absl::StrSplit(names, ' ')) {
      registry.Register(Op(domain, name), info);
    }
  };
  add(kDomain, kArithmetic,
      {.effect = Effect::kNone, .inputs_share_element_type = true});
  add(kDomain, kOtherPure, {.effect = Effect::kNone});
  add(kDomain, kRandom, {.effect = Effect::kRandom});
  add(kDomain, kStateful, {.effect = Effect::kUnknown});
  add(kDomain, "stored", {.effect = Effect::kNone});
  add(kCustomDomain, "Erf FlexErf", {.effect = Effect::kNone});
}

}  // namespace graphir::circle
