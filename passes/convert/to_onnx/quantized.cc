// A quantised builtin becomes its float form between DequantizeLinear and
// QuantizeLinear, which a runtime fuses into an integer kernel again.
//
// On x86, ONNX Runtime does so for an int8 activation only if it has one user.
// So activations are held as uint8. Each node is written to take and give int8
// all the same, and its users look through that change.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/steps.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

constexpr std::string_view kActivation = "fused_activation_function";

Value* Rescaled(std::string_view op, Value* x, const Quantization& by,
                ElementType stored, Emitter& emit) {
  const auto parameter = [&](const Tensor& list) {
    return emit.Constant(by.is_per_tensor() ? list.Reshaped({}) : list);
  };
  const int64_t count = std::ssize(by.scales);
  NodeSpec spec{Op(op),
                {x, parameter(Tensor::FromDoubles(kF32, {count}, by.scales)),
                 parameter(Tensor::FromInts(stored, {count}, by.zero_points))}};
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

constexpr int64_t kShift = 128;

Value* Shifted(Value* x, ElementType to, Converter& s) {
  const auto shift = static_cast<double>(to == kU8 ? kShift : -kShift);
  return s.Cast(s.Call(ops::kAdd, {s.Cast(x, kI32), shift}), to);
}

// The nodes by which Shifted has made `value` of a uint8, the last first.
std::vector<const Node*> ShiftBefore(const Value* value) {
  std::vector<const Node*> nodes;
  for (const Op op : {ops::kCast, ops::kAdd, ops::kCast}) {
    const Node* node = value->producer();
    if (!node || node->op() != op ||
        (op == ops::kAdd && !IsConstantOf(node->input(1), -kShift)))
      return {};
    nodes.push_back(node);
    value = node->input(0);
  }
  if (ElementOf(value) != kU8 || ElementOf(nodes[0]->output(0)) != kI8)
    return {};
  return nodes;
}

Value* BeforeShift(Value* value) {
  const std::vector<const Node*> shift = ShiftBefore(value);
  return shift.empty() ? value : shift.back()->input(0);
}

Value* Unsigned(Value* x, Converter& s) {
  for (const Node* node : ShiftBefore(x)) {
    // The check sees only the nodes of the site's own graph.
    if (&node->graph() != &s.rewrite().site().graph())
      return Shifted(x, kU8, s);
    s.rewrite().Cover(*node);
  }
  return BeforeShift(x) != x ? BeforeShift(x) : Shifted(x, kU8, s);
}

Quantization Unsigned(Quantization by) {
  for (int64_t& zero : by.zero_points) zero += kShift;
  return by;
}

// For a builtin that only copies or compares elements.
Values OnUnsigned(NodeSpec spec, Converter& s) {
  const auto is_shifted = [](const Value* input) {
    return input && !ShiftBefore(input).empty();
  };
  const bool shifts = std::ranges::any_of(spec.inputs, is_shifted);
  for (Value*& input : spec.inputs) {
    if (shifts && input && ElementOf(input) == kI8) input = Unsigned(input, s);
  }
  std::vector<Type> types;
  for (const Value* output : s.node().outputs()) {
    RequireWellFormed(output != nullptr);
    const bool is_unsigned = shifts && ElementOf(output) == kI8;
    types.push_back(is_unsigned ? output->type().WithElementType(kU8)
                                : output->type());
  }
  Values results = s.Convert(std::move(spec), types);
  for (size_t i = 0; i < results.size(); ++i) {
    if (shifts && s.ResultElement(i) == kI8)
      results[i] = Shifted(results[i], kI8, s);
  }
  return results;
}

// The real numbers to which an activation clamps.
using Bounds = std::pair<double, double>;

std::optional<Bounds> BoundsOf(const std::string& activation) {
  if (activation == "RELU") return Bounds(0, HUGE_VAL);
  if (activation == "RELU6") return Bounds(0, 6);
  if (activation == "RELU_N1_TO_1") return Bounds(-1, 1);
  return std::nullopt;
}

// Mostly the integers saturate no later, and nothing is written. Before the
// QuantizeLinear, ONNX Runtime would fuse a clamp into a float kernel.
Value* Clamped(Value* integers, const Quantization& by, Bounds bounds,
               Converter& s) {
  const auto step = [&](double real) {
    const double steps = std::nearbyint(RoundTo(kF32, real / by.scales[0])) +
                         static_cast<double>(by.zero_points[0]);
    return Tensor::Scalar(ElementOf(integers), steps).DoubleAt(0);
  };
  if (step(bounds.first) == step(-HUGE_VAL) &&
      step(bounds.second) == step(HUGE_VAL))
    return integers;
  return s.Clip(integers, step(bounds.first), step(bounds.second));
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
  for (Value* operand : node.inputs()) {
    if (!operand || !operand->type().rank()) return std::nullopt;
    const Value* input = BeforeShift(operand);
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
  if (last && (ViewTranspose(*last) || last->op() == ops::kReshape)) {
    NodeSpec move = SpecOf(*last);
    move.inputs[0] = Quantize(move.inputs[0], by, stored);
    return Emit(std::move(move)).front();
  }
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
  RequireWellFormed(site.input(input));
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
  const auto is_quantized = [](const Value* input) {
    return input && circle::IsQuantized(*input);
  };
  const bool sees_integers = node.op().name() == "CAST" || CallsSubgraph(node);
  if (scales.empty() &&
      (sees_integers || std::ranges::none_of(node.inputs(), is_quantized)))
    return Lower(s);
  NodeSpec spec = SpecOf(node);
  for (const NamedAttribute& option : node.attributes()) s.Ignore(option.name);
  if (scales.empty()) return s.ReturnAll(OnUnsigned(std::move(spec), s));
  if (const auto& by = At(scales.outputs, 0); by && node.op().name() == "PAD") {
    Value* zero =
        s.Constant(Tensor::Scalar(ElementOf(s[0]), by->zero_points[0]));
    return s.ReturnAll(
        OnUnsigned({Op(circle::kDomain, "PADV2"), {s[0], s[1], zero}}, s));
  }
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    Value*& input = spec.inputs[i];
    const std::optional<Quantization>& by = scales.inputs[i];
    if (!by) continue;
    const bool shifts =
        ElementOf(input) == kI8 && input->kind() != Value::Kind::kConstant;
    input = shifts ? s.Dequantize(Unsigned(input, s), Unsigned(*by))
                   : s.Dequantize(input, *by);
  }
  std::vector<Type> types;
  for (const Value* output : node.outputs()) {
    RequireWellFormed(output != nullptr);
    types.push_back(scales.outputs[output->index()]
                        ? output->type().WithElementType(kF32)
                        : output->type());
  }
  // A recurrent layer's activation is not that of its result, and ONNX Runtime
  // has no Clip of int16.
  const std::optional<Bounds> bounds =
      scales.outputs[0] && circle::StateOperands(node).empty() &&
              BitWidth(s.ResultElement()) == 8
          ? BoundsOf(s.String(kActivation, "NONE"))
          : std::nullopt;
  if (bounds) spec.attributes.Erase(kActivation);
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
    const std::optional<Quantization>& own = scales.outputs[i];
    if (!own) continue;
    const bool shifts = s.ResultElement(i) == kI8;
    const Quantization by = shifts ? Unsigned(*own) : *own;
    results[i] = s.Quantize(results[i], by, shifts ? kU8 : s.ResultElement(i));
    if (bounds) results[i] = Clamped(results[i], by, *bounds, s);
    if (shifts) results[i] = Shifted(results[i], kI8, s);
  }
  s.ReturnAll(results);
}

}  // namespace graphir::to_onnx
