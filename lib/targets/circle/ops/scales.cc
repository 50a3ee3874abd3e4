// What LiteRT's kernels do with the scales of their tensors.

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/registry.h"
#include "graphir/support/status.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

using enum ElementType;

// They take no notice of scales.
constexpr std::string_view kBlind =
    "ASSIGN_VARIABLE CAST DENSIFY IF RANK READ_VARIABLE SHAPE "
    "STABLEHLO_COMPOSITE WHILE stored";
// They copy or compare stored elements, as do all that only move them.
constexpr std::string_view kCopying =
    "ARG_MAX ARG_MIN CONCATENATION DEPTH_TO_SPACE DYNAMIC_UPDATE_SLICE "
    "EMBEDDING_LOOKUP MAXIMUM MINIMUM MIRROR_PAD PADV2 REDUCE_MAX REDUCE_MIN "
    "RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 SELECT SELECT_V2 "
    "SPACE_TO_DEPTH TOPK_V2";
// They compute, but only within the scale of their input.
constexpr std::string_view kKeeping =
    "AVERAGE_POOL_2D BATCH_TO_SPACE_ND MAX_POOL_2D PAD RESIZE_BILINEAR "
    "SPACE_TO_BATCH_ND";
constexpr std::string_view kRescaling =
    "ABS ADD CONCATENATION DEQUANTIZE DIV ELU EQUAL EXP GELU "
    "GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION LEAKY_RELU LESS "
    "LESS_EQUAL LOG LOGISTIC LOG_SOFTMAX MEAN MUL NOT_EQUAL PRELU QUANTIZE "
    "REDUCE_PROD RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RSQRT SOFTMAX SQRT "
    "SQUARED_DIFFERENCE SUB SUM TANH";

// A bias is added to the sums of the products of two other inputs.
struct Product {
  size_t data;
  size_t weights;
  size_t bias;
};

// Its data may also be floats, which is called dynamic-range quantisation.
struct Layer {
  std::string_view name;
  // Of the weights, if they have a scale for each channel. From the end.
  int64_t axis;
  std::vector<Product> products;
};

const Layer* FindLayer(std::string_view name) {
  constexpr size_t kNone = SIZE_MAX;
  static const auto* const kLayers = new std::vector<Layer>{
      {"BATCH_MATMUL", 0, {{0, 1, kNone}}},
      {"CONV_2D", -4, {{0, 1, 2}}},
      {"DEPTHWISE_CONV_2D", -1, {{0, 1, 2}}},
      {"FULLY_CONNECTED", -2, {{0, 1, 2}}},
      {"SVDF", 0, {{0, 1, kNone}, {4, 2, 3}}},
      {"TRANSPOSE_CONV", -4, {{2, 1, 3}}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM",
       0,
       {{0, 1, 12}, {0, 2, 13}, {0, 3, 14}, {0, 4, 15}}}};
  const auto found = std::ranges::find(*kLayers, name, &Layer::name);
  return found == kLayers->end() ? nullptr : &*found;
}

bool IsAmong(const Node& node, std::string_view names) {
  return absl::c_linear_search(absl::StrSplit(names, ' '), node.op().name());
}

// Other kernels take int32 for plain numbers, or for a bias.
bool MayBeQuantized(const Value* value) {
  const ElementType element = value ? value->type().element_type() : kUnknown;
  return element == kI8 || element == kU8 || element == kI16 ||
         (element == kI32 && value->producer() &&
          value->producer()->op().name() == "QUANTIZE");
}

template <typename... Parts>
absl::Status Unsupported(const Parts&... what) {
  return absl::UnimplementedError(absl::StrCat(what..., " is not supported"));
}

absl::StatusOr<Quantization> OwnScales(const Value& value) {
  Quantization own = QuantizationOf(value).value_or(Quantization());
  if (!own.details.empty())
    return Unsupported("the tensor ", Describe(value), ", with ",
                       own.details[0].first, ",");
  if (own.zero_points.size() <= 1)
    own.zero_points.resize(own.scales.size(),
                           own.zero_points.empty() ? 0 : own.zero_points[0]);
  const ElementType element = value.type().element_type();
  bool is_valid = own.zero_points.size() == own.scales.size();
  for (size_t i = 0; is_valid && i < own.scales.size(); ++i) {
    is_valid = std::isfinite(own.scales[i]) && own.scales[i] >= 0 &&
               Tensor::Scalar(element, own.zero_points[i]).IntAt(0) ==
                   own.zero_points[i];
  }
  if (is_valid) return own;
  return absl::InvalidArgumentError(absl::StrCat(
      "the scales or zero points of ", Describe(value), " are not valid"));
}

// Whether all its 8- and 16-bit operands and results mean the same.
bool AreEncodedAlike(const Node& node) {
  const Value* first = nullptr;
  const auto is_like_first = [&](const Value* value) {
    if (!MayBeQuantized(value)) return true;
    if (!first) first = value;
    const std::optional<Quantization> own = QuantizationOf(*value);
    return own && own->is_per_tensor() && own == QuantizationOf(*first) &&
           value->type().element_type() == first->type().element_type();
  };
  // A lookup gives floats from a quantised table.
  return std::ranges::all_of(node.inputs(), is_like_first) &&
         std::ranges::all_of(node.outputs(), is_like_first) &&
         !(node.output(0) && IsFloat(node.output(0)->type().element_type()));
}

// Unlike those of 8 bits, they are compared as they are stored.
bool ComparesInt16(const Node& node) {
  return HasTrait(node, Trait::kCompares) && node.input(0) &&
         node.input(0)->type().element_type() == kI16;
}

bool Rescales(const Node& node) {
  if (!IsAmong(node, "EMBEDDING_LOOKUP"))
    return IsAmong(node, kRescaling) && !ComparesInt16(node);
  // It reads any table as int8 with no zero point, and only to give floats.
  const Value* table = node.input(1);
  const std::optional<Quantization> by =
      table ? QuantizationOf(*table) : std::nullopt;
  return by && table->type().element_type() == kI8 &&
         !MayBeQuantized(node.output(0)) &&
         std::ranges::count(by->zero_points, 0) == std::ssize(by->zero_points);
}

absl::Status ReadLayer(const Node& node, const Layer& layer, Scales& scales) {
  for (const auto& [data, weights, bias] : layer.products) {
    if (!node.input(weights)) continue;
    const std::optional<Quantization> x =
        node.input(data) ? scales.inputs[data] : std::nullopt;
    std::optional<Quantization>& w = scales.inputs[weights];
    if (!w) return Unsupported("a quantised layer with float weights");
    if (x && !x->is_per_tensor())
      return Unsupported("data with a scale for each channel");
    // Old files store signed weights for float data as unsigned ones.
    const bool is_unsigned = node.input(weights)->type().element_type() == kU8;
    const bool is_symmetric =
        std::ranges::count(w->zero_points, 0) == std::ssize(w->zero_points);
    const bool heeds_zero_point =
        x && w->is_per_tensor() &&
        (is_unsigned || IsAmong(node, "BATCH_MATMUL FULLY_CONNECTED"));
    if (!heeds_zero_point && (is_unsigned || !is_symmetric))
      return Unsupported(
          "this layer with weights that are unsigned or have a zero point");
    if (!w->is_per_tensor()) {
      if (layer.axis == 0)
        return Unsupported("this layer with a scale for each channel");
      w->axis = layer.axis;
    }
    if (!x || !node.input(bias)) continue;
    Quantization sums{w->scales, std::vector<int64_t>(w->scales.size()), -1};
    for (double& scale : sums.scales)
      scale = RoundTo(kF32, scale * x->scales[0]);
    scales.inputs[bias] = std::move(sums);
  }
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    const bool is_shape = i == 0 && layer.products[0].data != 0;
    if (input && !is_shape && !scales.inputs[i] &&
        !IsFloat(input->type().element_type()))
      return Unsupported("the integer operand ", Describe(*input),
                         " of a quantised layer");
  }
  return absl::OkStatus();
}

}  // namespace

bool Scales::empty() const {
  const auto is_set = [](const auto& entry) { return entry.has_value(); };
  return std::ranges::none_of(inputs, is_set) &&
         std::ranges::none_of(outputs, is_set);
}

bool IsQuantized(const Value& value) {
  if (!MayBeQuantized(&value) || IsPlain(value)) return false;
  const std::optional<Quantization> own = QuantizationOf(value);
  return own && (!own->details.empty() ||
                 std::ranges::any_of(own->scales,
                                     [](double scale) { return scale != 0; }));
}

size_t NumResults(const Node& node) {
  const int64_t others =
      node.attributes().GetOr<int64_t>("num_intermediates", 0).value_or(0);
  return node.outputs().size() -
         std::clamp<int64_t>(others, 0, std::ssize(node.outputs()));
}

absl::StatusOr<Scales> ScalesOf(const Node& node) {
  Scales scales;
  scales.inputs.resize(node.inputs().size());
  scales.outputs.resize(node.outputs().size());
  const std::span<Value* const> results =
      node.outputs().first(NumResults(node));
  const auto is_quantized = [](const Value* value) {
    return value && IsQuantized(*value);
  };
  if ((std::ranges::none_of(node.inputs(), is_quantized) &&
       std::ranges::none_of(results, is_quantized)) ||
      IsAmong(node, kBlind))
    return scales;
  const bool copies = IsAmong(node, kCopying) || ComparesInt16(node) ||
                      HasTrait(node, Trait::kReshapes) ||
                      HasTrait(node, Trait::kSelects) ||
                      HasTrait(node, Trait::kJoins);
  const bool keeps = IsAmong(node, kKeeping);
  const bool are_alike = (copies || keeps) && AreEncodedAlike(node);
  if (copies && are_alike) return scales;
  const Layer* layer = FindLayer(node.op().name());
  if (!layer && !are_alike && !Rescales(node))
    return Unsupported(
        copies || keeps
            ? "this operator on tensors that are quantised differently"
            : "this operator on quantised tensors");

  const auto read = [&](std::span<Value* const> values,
                        auto& entries) -> absl::Status {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!MayBeQuantized(values[i])) continue;
      if (!IsQuantized(*values[i]))
        return Unsupported("the tensor ", Describe(*values[i]),
                           ", with no scale beside quantised ones,");
      GRAPHIR_ASSIGN_OR_RETURN(entries[i], OwnScales(*values[i]));
    }
    return absl::OkStatus();
  };
  GRAPHIR_RETURN_IF_ERROR(read(node.inputs(), scales.inputs));
  GRAPHIR_RETURN_IF_ERROR(read(results, scales.outputs));
  if (layer) GRAPHIR_RETURN_IF_ERROR(ReadLayer(node, *layer, scales));
  // Only these kernels look past the first scale.
  const bool has_channels =
      IsAmong(node, "DEQUANTIZE EMBEDDING_LOOKUP") ||
      (IsAmong(node, "QUANTIZE") && !MayBeQuantized(node.input(0)));
  const auto is_by_channel = [](const auto& entry) {
    return entry && !entry->is_per_tensor();
  };
  if (!has_channels &&
      (std::ranges::any_of(scales.outputs, is_by_channel) ||
       (!layer && std::ranges::any_of(scales.inputs, is_by_channel))))
    return Unsupported("this operator with a scale for each channel");
  for (const Value* result : results) {
    const ElementType element =
        result ? result->type().element_type() : kUnknown;
    if (IsInteger(element) && !MayBeQuantized(result))
      return Unsupported("a quantised operator that gives ", ToString(element));
  }
  return scales;
}

}  // namespace graphir::circle
