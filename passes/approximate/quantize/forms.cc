#include "passes/approximate/quantize/forms.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/approximate/quantize/smoothing.h"
#include "passes/cleanup/layout/order.h"

namespace graphir::approximate {
namespace {

using enum ElementType;

constexpr int64_t kBlockScalesOpset = 21;

double BytesOf(const Tensor& steps, const Tensor& scales) {
  return static_cast<double>(steps.bytes().size() + scales.bytes().size());
}

Tensor SpilledTranspose(ElementType element, Ints sizes, std::string_view bytes,
                        const Ints& order) {
  const Tensor moved = layout::Transposed(
      *Tensor::FromBytes(element, std::move(sizes), Buffer(std::string(bytes))),
      order);
  return Spilled(element, moved.dims(), moved.bytes());
}

// Two steps share a byte, from the low bits up.
std::string Packed(std::string_view steps) {
  std::string bytes((steps.size() + 1) / 2, '\0');
  for (size_t i = 0; i < steps.size(); ++i)
    bytes[i / 2] =
        static_cast<char>(bytes[i / 2] | (steps[i] & 0xF) << (i % 2 * 4));
  return bytes;
}

// What is left of a Gemm after its product.
Values WithBias(Emitter& emit, const Node& node, const Values& operands,
                Value* product) {
  Value* bias = operands.size() > 2 ? operands[2] : nullptr;
  if (!bias) return {product};
  const float beta = node.attributes().GetOr<float>("beta", 1).value_or(1);
  if (beta != 1) bias = emit.Call(ops::kMul, {bias, beta});
  return {emit.Call(ops::kAdd, {product, bias})};
}

Value* Dequantized(Emitter& emit, const Tensor& steps, const Tensor& scales,
                   Attributes attributes) {
  emit.RequireOpset(steps.element_type() == kI4 || scales.rank() > 1
                        ? kBlockScalesOpset
                        : kChannelScalesOpset);
  return emit.Call("DequantizeLinear",
                   {emit.Constant(steps), emit.Constant(scales)},
                   std::move(attributes));
}

std::pair<Smoothing, Rounded> SmoothAndRound(const Layer& layer,
                                             DenseInput& input,
                                             const Grid& grid,
                                             InputRounding rounding) {
  const Smoothing& smoothing = input.SmoothingFor(grid, rounding);
  return {smoothing, smoothing.Round(layer.ReadWeights(), input.seen(), grid)};
}

// Each row is padded to whole blocks, and its steps are moved up to start at 0.
Tensor StepsForMatMulNBits(const Rounded& rounded, const Grid& grid) {
  const int zero = 1 << (grid.bits - 1);
  const int64_t width = rounded.blocks * grid.block_size;
  std::string bytes(rounded.rows * width, static_cast<char>(zero));
  for (int64_t n = 0; n < rounded.rows; ++n) {
    for (int64_t k = 0; k < rounded.columns; ++k)
      bytes[n * width + k] =
          static_cast<char>(rounded.steps[n * rounded.columns + k] + zero);
  }
  if (grid.bits == 4) bytes = Packed(bytes);
  return Spilled(
      kU8, {rounded.rows, rounded.blocks, grid.block_size * grid.bits / 8},
      std::string_view(bytes));
}

std::pair<double, Writer> AsMatMulNBits(const Layer& layer, DenseInput& input,
                                        Grid grid) {
  // At lower levels, the runtime makes floats of all weights in each run.
  constexpr int64_t kInt8Accuracy = 4;
  grid.allows_negative_scales = true;
  const auto [smoothing, rounded] =
      SmoothAndRound(layer, input, grid, InputRounding::kByBlock);
  const Tensor steps = StepsForMatMulNBits(rounded, grid);
  const Tensor scales = SpilledAs(
      grid.scale_type, {rounded.rows, rounded.blocks}, rounded.scales);
  const Attributes attributes = {{"K", rounded.columns},
                                 {"N", rounded.rows},
                                 {"accuracy_level", kInt8Accuracy},
                                 {"bits", int64_t{grid.bits}},
                                 {"block_size", grid.block_size}};
  return {BytesOf(steps, scales),
          [smoothing, steps, scales, attributes](
              Emitter& emit, const Node& node, const Values& operands) {
            Value* x = smoothing.Apply(emit, operands[0]);
            return WithBias(
                emit, node, operands,
                emit.Call(ort::kMatMulNBits,
                          {x, emit.Constant(steps), emit.Constant(scales)},
                          attributes));
          }};
}

// The product is in float32: in float16, ONNX Runtime 1.32's optimiser makes a
// kernel of it that gives zeros.
std::pair<double, Writer> AsDequantizeLinear(const Layer& layer,
                                             DenseInput& input,
                                             const Grid& grid) {
  const auto [smoothing, rounded] =
      SmoothAndRound(layer, input, grid, InputRounding::kByBlock);
  Tensor steps = StepsForMatMul(rounded);
  if (grid.bits == 4)
    steps = Spilled(kI4, steps.dims(), std::string_view(Packed(steps.bytes())));
  Tensor scales = SpilledAs(kF32, {rounded.rows},
                            std::span(rounded.scales).first(rounded.rows));
  Attributes attributes = {{"axis", 1}};
  if (grid.block_size > 0) {
    const Tensor by_row =
        SpilledAs(kF32, {rounded.rows, rounded.blocks}, rounded.scales);
    scales = SpilledTranspose(kF32, by_row.dims(), by_row.bytes(), {1, 0});
    attributes = {{"axis", 0}, {"block_size", grid.block_size}};
  }
  return {
      BytesOf(steps, scales),
      [smoothing, steps, scales, attributes](Emitter& emit, const Node& node,
                                             const Values& operands) {
        Value* x = smoothing.Apply(emit, operands[0]);
        Value* weights = Dequantized(emit, steps, scales, attributes);
        Value* product = emit.Call(ops::kMatMul, {emit.Cast(x, kF32), weights});
        return WithBias(emit, node, operands, emit.Cast(product, ElementOf(x)));
      }};
}

}  // namespace

Tensor StepsLike(const Layer& layer, const Rounded& rounded) {
  return SpilledTranspose(kI8, Permuted(layer.weights.dims(), layer.order),
                          BytesIn(rounded.steps), InverseOrder(layer.order));
}

Tensor StepsForMatMul(const Rounded& rounded) {
  return SpilledTranspose(kI8, {rounded.rows, rounded.columns},
                          BytesIn(rounded.steps), {1, 0});
}

// ONNX Runtime makes one kernel of these five nodes and the bias.
Form IntegerProducts(const Layer& layer, DenseInput& input) {
  const auto [smoothing, rounded] = SmoothAndRound(
      layer, input, {.limits_pairs = true}, InputRounding::kWhole);
  const Tensor steps = StepsForMatMul(rounded);
  const Tensor scales = SpilledAs(kF32, {rounded.rows}, rounded.scales);
  const auto write = [smoothing, steps, scales](Emitter& emit, const Node& node,
                                                const Values& operands) {
    const Values x = emit.Emit({Op("DynamicQuantizeLinear"),
                                {smoothing.Apply(emit, operands[0])},
                                {},
                                3});
    Value* sums = emit.Cast(
        emit.Call("MatMulInteger", {x[0], emit.Constant(steps), x[2]}), kF32);
    Value* scale = emit.Call(ops::kMul, {x[1], emit.Constant(scales)});
    return WithBias(emit, node, operands, emit.Call(ops::kMul, {sums, scale}));
  };
  return {"quantize.dynamic", "int8 products", BytesOf(steps, scales), write};
}

Form BlockWeights(const Layer& layer, DenseInput& input, int bits,
                  int64_t block_size, const Target& target) {
  Grid grid{.bits = bits,
            .block_size = block_size,
            .scale_type = layer.weights.element_type()};
  const bool has_kernel = target.domains.Find(ort::kDomain).has_value();
  if (!has_kernel && bits == 8 &&
      layer.node->graph().opset() < kBlockScalesOpset)
    grid.block_size = 0;
  auto [bytes, write] = has_kernel ? AsMatMulNBits(layer, input, grid)
                                   : AsDequantizeLinear(layer, input, grid);
  return {"quantize.weights", absl::StrCat(bits, "-bit weights"), bytes,
          std::move(write)};
}

Form ChannelWeights(const Layer& layer) {
  const Rounded rounded = Round(layer.ReadWeights(), {});
  const Tensor steps = StepsLike(layer, rounded);
  const Tensor scales = SpilledAs(kF32, {rounded.rows}, rounded.scales);
  const auto write = [steps, scales, axis = layer.order[0]](
                         Emitter& emit, const Node& node, Values operands) {
    operands[1] = emit.Cast(Dequantized(emit, steps, scales, {{"axis", axis}}),
                            ElementOf(operands[0]));
    return emit.Emit({node.op(), std::move(operands), node.attributes()});
  };
  return {"quantize.weights", "8-bit weights", BytesOf(steps, scales), write};
}

// A few columns hold the outliers of most rows, so each has a scale too.
Form IntegerTable(const Layer& layer) {
  const ElementType element = layer.weights.element_type();
  Matrix table = layer.ReadWeights();
  std::vector<float> reaches(table.columns, 0x1p-14F);
  for (int64_t n = 0; n < table.rows; ++n) {
    for (int64_t k = 0; k < table.columns; ++k)
      reaches[k] = std::max(reaches[k], std::abs(table.row(n)[k]));
  }
  for (int64_t n = 0; n < table.rows; ++n)
    std::ranges::transform(table.row(n), reaches, table.row(n).begin(),
                           std::divides());
  const Rounded rounded = Round(table, {.scale_type = element});
  const Tensor steps = Spilled(kI8, layer.weights.dims(), rounded.steps);
  const Tensor by_row = SpilledAs(element, {table.rows, 1}, rounded.scales);
  const Tensor by_column = SpilledAs(element, {table.columns}, reaches);
  const auto write = [steps, by_row, by_column](
                         Emitter& emit, const Node&,
                         const Values& operands) -> Values {
    Value* rows =
        emit.Cast(emit.Call(ops::kGather, {emit.Constant(steps), operands[1]}),
                  by_row.element_type());
    rows = emit.Call(
        ops::kMul,
        {rows, emit.Call(ops::kGather, {emit.Constant(by_row), operands[1]})});
    return {emit.Call(ops::kMul, {rows, emit.Constant(by_column)})};
  };
  return {
      "quantize.table", "int8 rows",
      BytesOf(steps, by_row) + static_cast<double>(by_column.bytes().size()),
      write};
}

}  // namespace graphir::approximate
