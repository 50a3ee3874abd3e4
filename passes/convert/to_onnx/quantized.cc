// A quantised builtin becomes its float form between DequantizeLinear and
// QuantizeLinear, which a runtime fuses into an integer kernel again.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/convert/to_onnx/converter.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

constexpr std::string_view kActivation = "fused_activation_function";

Value* Rescaled(std::string_view op, Value* x, const Quantization& by,
                ElementType stored, Emitter& emit) {
  const Ints dims = by.is_per_tensor() ? Ints() : Ints{std::ssize(by.scales)};
  NodeSpec spec{
      Op(op),
      {x, emit.Constant(Tensor::FromDoubles(kF32, dims, by.scales)),
       emit.Constant(Tensor::FromInts(stored, dims, by.zero_points))}};
  if (!by.is_per_tensor())
    spec.attributes.Set("axis", AxisIn(by.axis, RankOf(x)));
  return emit.Emitter::Emit(std::move(spec)).front();
}

// The node that computes `value`, if the rewrite has written it.
const Node* NewProducer(const Value* value, const Emitter& emit) {
  const Node* node = value ? value->producer() : nullptr;
  return node && &node->graph() == &emit.builder().graph() ? node : nullptr;
}

circle::Scales ScalesOf(const Node& node) {
  absl::StatusOr<circle::Scales> scales = circle::ScalesOf(node);
  Require(scales.ok(), "cannot be converted, as ", scales.status().message());
  return *std::move(scales);
}

// Whether a result saturates no later than its activation would clamp it.
bool IsImplied(const std::string& activation, const Quantization& by,
               ElementType stored) {
  if (activation != "RELU" && activation != "RELU6") return false;
  const auto saturates = [&](double bound, double end) {
    const double step = std::nearbyint(bound / by.scales[0]) +
                        static_cast<double>(by.zero_points[0]);
    return Tensor::Scalar(stored, step) == Tensor::Scalar(stored, end);
  };
  return saturates(0, -HUGE_VAL) &&
         (activation == "RELU" || saturates(6, HUGE_VAL));
}

bool IgnoresLayout(const Node& node) {
  constexpr std::string_view kOthers[] = {
      "DEQUANTIZE",  "LEAKY_RELU",   "PRELU", "QUANTIZE",          "RELU6",
      "RELU_0_TO_1", "RELU_N1_TO_1", "RSQRT", "SQUARED_DIFFERENCE"};
  return IsElementwise(node) ||
         std::ranges::count(kOthers, node.op().name()) > 0;
}

// sink-transposes moves one node at a time, and so cannot move a Q/DQ group.
// An elementwise one is therefore written before the Transpose that gives one
// of its operands. This returns the order of that Transpose.
std::optional<Ints> OrderToWorkBefore(const Node& node) {
  std::optional<Ints> order;
  for (const Value* input : node.inputs()) {
    if (!input || !input->type().rank()) return std::nullopt;
    const auto view =
        input->producer() ? ViewTranspose(*input->producer()) : std::nullopt;
    if (view && view->permutation.size() == node.output(0)->type().rank())
      order = view->permutation;
  }
  return IgnoresLayout(node) ? order : std::nullopt;
}

}  // namespace

Value* Converter::Dequantize(Value* integers, const Quantization& by) {
  const Type stated = integers->declared_type();
  // Views take a constant for what it is only without the file's notes.
  if (integers->kind() == Value::Kind::kConstant && !IsPlain(*integers)) {
    const std::string name = integers->name();
    RequireWellFormed(integers->initializer() != nullptr);
    integers = Constant(*integers->initializer());
    integers->set_name(name);
  }
  // DequantizeLinear does not take the biases of 16-bit layers.
  if (ElementOf(integers) == kI64) {
    Value* scales =
        Constant(Tensor::FromDoubles(kF32, {std::ssize(by.scales)}, by.scales));
    return Call(ops::kMul, {Cast(integers, kF32), scales});
  }
  Value* real =
      Rescaled("DequantizeLinear", integers, by, ElementOf(integers), *this);
  if (stated.rank()) real->set_declared_type(stated.WithElementType(kF32));
  return real;
}

Value* Converter::Quantize(Value* real, const Quantization& by,
                           ElementType stored) {
  const Node* last = by.is_per_tensor() ? NewProducer(real, *this) : nullptr;
  if (const auto transpose = last ? ViewTranspose(*last) : std::nullopt)
    return Transpose(Quantize(transpose->input, by, stored),
                     transpose->permutation);
  // QuantizeLinear gives at most 16 bits.
  if (stored == kI32) {
    RequireWellFormed(by.is_per_tensor());
    Value* steps =
        Cast(Call("Round", {Call(ops::kDiv, {real, by.scales[0]})}), kF64);
    steps = Call(ops::kAdd, {steps, static_cast<double>(by.zero_points[0])});
    return Cast(Clip(steps, INT32_MIN, INT32_MAX), kI32);
  }
  return Rescaled("QuantizeLinear", real, by, stored, *this);
}

Value* Converter::RoundedLike(size_t input, Value* real) {
  const Node& site = rewrite().site();
  const std::optional<Quantization> by = ScalesOf(site).inputs[input];
  return by ? Dequantize(Quantize(real, *by, ElementOf(site.input(input))), *by)
            : real;
}

Value* Converter::MoveIntegers(NodeSpec spec) {
  const Op op = spec.op;
  const bool moves = op == ops::kTranspose || op == ops::kReshape ||
                     op == ops::kSqueeze || op == ops::kUnsqueeze ||
                     op == ops::kGather;
  const Node* source = moves ? NewProducer(At(spec.inputs, 0), *this) : nullptr;
  std::optional<Quantization> by = source && IsDequantize(*source)
                                       ? ViewQuantization(*source)
                                       : std::nullopt;
  if (!by) return nullptr;
  spec.inputs[0] = source->input(0);
  if (const auto* order = spec.attributes.Get<Ints>("perm")) {
    const Ints places = InverseOrder(*order);
    by->axis = At(places, by->axis);
    return Dequantize(Transpose(source->input(0), *order), *by);
  }
  return by->is_per_tensor() ? Dequantize(Emit(std::move(spec)).front(), *by)
                             : nullptr;
}

void LowerWithScales(Converter& s) {
  const Node& node = s.node();
  const circle::Scales scales = ScalesOf(node);
  if (scales.empty()) return Lower(s);
  NodeSpec spec = SpecOf(node);
  for (const NamedAttribute& option : node.attributes()) s.Ignore(option.name);
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (const auto& by = scales.inputs[i])
      spec.inputs[i] = s.Dequantize(spec.inputs[i], *by);
  }
  std::vector<Type> types;
  for (const Value* output : node.outputs()) {
    RequireWellFormed(output != nullptr);
    types.push_back(scales.outputs[output->index()]
                        ? output->type().WithElementType(kF32)
                        : output->type());
  }
  // A recurrent layer's activation is not that of its result.
  if (const auto& by = At(scales.outputs, 0);
      by && types.size() == 1 && by->is_per_tensor() &&
      IsImplied(s.String(kActivation, "NONE"), *by, s.ResultElement()))
    spec.attributes.Erase(kActivation);
  if (const auto& by = scales.outputs[0]; by && node.op().name() == "PAD") {
    Value* zero =
        s.Constant(Tensor::Scalar(ElementOf(s[0]), by->zero_points[0]));
    return s.ReturnAll(
        s.Convert({Op(circle::kDomain, "PADV2"), {s[0], s[1], zero}},
                  {node.output(0)->type()}));
  }
  const std::optional<Ints> order = OrderToWorkBefore(node);
  if (order) {
    for (Value*& input : spec.inputs) {
      if (RankOf(input) > 0)
        input = s.Transpose(
            s.Unsqueeze(input, Iota(std::ssize(*order) - RankOf(input))),
            InverseOrder(*order));
    }
    types[0] = Type::UnrankedTensor(types[0].element_type());
  }
  Values results = s.Convert(std::move(spec), types);
  if (order) results[0] = s.Transpose(results[0], *order);
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto& by = scales.outputs[i])
      results[i] = s.Quantize(results[i], *by, s.ResultElement(i));
  }
  s.ReturnAll(results);
}

}  // namespace graphir::to_onnx
