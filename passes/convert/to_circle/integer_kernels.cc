// Makes one int8 builtin of a float one between DEQUANTIZE and QUANTIZE. What
// only moves elements goes to the side of the integers, so that those meet it.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/layout_views.h"
#include "graphir/pass/emitter.h"
#include "passes/cleanup/layout/order.h"
#include "passes/common/integer_builtins.h"
#include "passes/common/values.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

using enum ElementType;

const Op kQuantize(circle::kDomain, "QUANTIZE");
const Op kDequantize(circle::kDomain, "DEQUANTIZE");

using enum builtins::Kernel::Kind;
using builtins::Again;
using builtins::CallWithScales;
using builtins::Dequantized;
using builtins::Kernel;
using builtins::KernelOf;
using builtins::QuantizedConstant;

// An operand as it was before a DEQUANTIZE of the same graph.
struct Integers {
  const Node* dequantize;
  Value* value;
  Quantization by;
};

std::optional<Integers> IntegersOf(const Value* real, const Graph& graph) {
  const Node* node = real ? ProducerIn(graph, *real) : nullptr;
  if (!node || node->op() != kDequantize || !node->input(0) ||
      !circle::IsQuantized(*node->input(0)))
    return std::nullopt;
  return Integers{node, node->input(0),
                  ViewQuantization(*node->input(0)).value_or(Quantization())};
}

Value* Moved(const Node& node, Value* integers, const Quantization& by,
             Emitter& emit) {
  Values inputs(node.inputs().begin(), node.inputs().end());
  inputs[0] = integers;
  return Again(node, std::move(inputs), ElementOf(integers), by, emit);
}

// Null unless `node` only rearranges the weights, and keeps their channels.
Value* MovedWeights(const Node& node, const Integers& weights, Emitter& emit) {
  const Tensor& data = *weights.value->initializer();
  Quantization by = weights.by;
  if (const std::optional<TransposeView> view = ViewTranspose(node)) {
    if (!by.is_per_tensor()) by.axis = InverseOrder(view->permutation)[by.axis];
    return QuantizedConstant(layout::Transposed(data, view->permutation), by,
                             weights.value->name(), emit);
  }
  const auto groups = IsReshape(node) ? Regrouping(DimsOf(node.input(0)),
                                                   DimsOf(node.output(0)))
                                      : std::nullopt;
  if (!groups) return nullptr;
  if (!by.is_per_tensor()) {
    const auto group =
        std::ranges::find(*groups, Ints{by.axis}, &AxisGroup::from);
    if (group == groups->end() || group->to.size() != 1) return nullptr;
    by.axis = group->to[0];
  }
  return QuantizedConstant(data.Reshaped(SizesOf(node.output(0))), by,
                           weights.value->name(), emit);
}

Pass::Result DelayDequantize(Node& node, PassContext& context) {
  const std::optional<Integers> x = IntegersOf(node.input(0), node.graph());
  if (!x || ElementOf(x->value) != kI8 ||
      node.attributes().Find("fused_activation_function"))
    return false;
  Rewrite rewrite(context, node, "move-integers");
  rewrite.Cover(*x->dequantize);
  rewrite.Write([&](Emitter& emit) {
    Value* moved = x->value->kind() == Value::Kind::kConstant
                       ? MovedWeights(node, *x, emit)
                       : Moved(node, x->value, x->by, emit);
    if (moved) rewrite.Replace(node.output(0), Dequantized(moved, emit));
  });
  return rewrite.Commit();
}

// The int32 bias of a layer, in the scale of its products.
Value* BiasFor(const Node& layer, const Kernel& kernel, const Integers& x,
               const Integers& weights, Emitter& emit) {
  Require(weights.value->kind() == Value::Kind::kConstant &&
              std::ranges::count(weights.by.zero_points, 0) ==
                  std::ssize(weights.by.zero_points) &&
              (weights.by.is_per_tensor() ||
               weights.by.axis == kernel.channel_axis),
          "stays in floats, as its weights are not symmetric for each output "
          "channel");
  const int64_t count =
      At(weights.value->initializer()->dims(), kernel.channel_axis);
  std::vector<double> steps =
      layer.input(2) ? KnownData(layer.input(2), "bias").ToDoubles()
                     : std::vector<double>(count);
  RequireWellFormed(std::ssize(steps) == count);
  Quantization by{weights.by.scales, weights.by.zero_points};
  for (double& scale : by.scales) scale = RoundTo(kF32, scale * x.by.scales[0]);
  for (size_t i = 0; i < steps.size(); ++i) {
    const double exact = steps[i] / by.scales[i % by.scales.size()];
    steps[i] = std::round(exact);
    // Half of the range is left for the products.
    Require(std::abs(exact - steps[i]) <= 4 * Epsilon(kF32) * std::abs(exact) &&
                std::abs(exact) <= 0x1p30,
            "stays in floats, as its bias is not quantised in the scale of its "
            "products");
  }
  return QuantizedConstant(Tensor::FromDoubles(kI32, {count}, steps), by, "",
                           emit);
}

Pass::Result AbsorbQuantize(Node& quantize, PassContext& context) {
  Value* result = quantize.output(0);
  const std::optional<Quantization> by =
      result ? ViewQuantization(*result) : std::nullopt;
  const Graph& graph = quantize.graph();
  const Node* node =
      quantize.input(0) ? ProducerIn(graph, *quantize.input(0)) : nullptr;
  if (!node || !by || ElementOf(result) != kI8) return false;
  Rewrite rewrite(context, quantize, "int8", node->op().name());
  rewrite.Cover(*node);
  if (const auto x = IntegersOf(quantize.input(0), graph);
      x && x->by == *by && ElementOf(x->value) == kI8)
    return rewrite.ReplaceSite(x->value);
  const Kernel* kernel = KernelOf(node);
  if (!kernel || !node->output(0)->has_one_use()) return false;
  if (kernel->kind == kMoves) {
    if (!IsReshape(*node) && !ViewTranspose(*node)) return false;
    return rewrite.ReplaceSite([&](Emitter& emit) {
      return Moved(*node, builtins::Quantized(node->input(0), *by, kI8, emit),
                   *by, emit);
    });
  }
  Values inputs(node->inputs().begin(), node->inputs().end());
  if (kernel->kind == kLayer) inputs.resize(2);
  std::vector<Integers> operands;
  for (Value*& input : inputs) {
    if (input && !IsFloat(ElementOf(input))) continue;
    const std::optional<Integers> x = IntegersOf(input, graph);
    if (!x || ElementOf(x->value) != kI8) return false;
    rewrite.Cover(*x->dequantize);
    input = operands.emplace_back(*x).value;
  }
  return rewrite.ReplaceSite([&](Emitter& emit) {
    if (kernel->kind == kLayer)
      inputs.push_back(
          BiasFor(*node, *kernel, At(operands, 0), At(operands, 1), emit));
    builtins::RequireFittingScales(*kernel, inputs, *by);
    return Again(*node, inputs, kI8, *by, emit);
  });
}

// sink-transposes cannot move a Q/DQ group, so each layer has kept its own.
// Those that all operands of an int8 builtin have go after it, or into it.
Pass::Result DelayTransposes(Node& node, const Kernel& kernel,
                             PassContext& context) {
  const std::optional<TransposeView> own = ViewTranspose(node);
  const std::optional<Quantization> by = ViewQuantization(*node.output(0));
  if (!by || (!own && !IsElementwise(node))) return false;
  Rewrite rewrite(context, node, "move-integers");
  Values inputs;
  Ints order;
  for (const Value* input : own ? node.inputs().first(1) : node.inputs()) {
    const Node* source = input ? ProducerIn(node.graph(), *input) : nullptr;
    const auto view = source ? ViewTranspose(*source) : std::nullopt;
    if (!view || (!order.empty() && view->permutation != order)) return false;
    order = view->permutation;
    inputs.push_back(view->input);
    rewrite.Cover(*source);
  }
  return rewrite.ReplaceSite([&](Emitter& emit) {
    const Type& type = node.output(0)->type();
    const Notes notes = circle::QuantizationNotes(*by);
    Value* y = inputs[0];
    if (own) {
      order = Permuted(order, own->permutation);
    } else {
      const Type before = Type::Tensor(
          type.element_type(), Permuted(type.dims(), InverseOrder(order)));
      y = CallWithScales({node.op(), inputs, node.attributes()}, kernel.version,
                         before, notes, emit);
    }
    if (std::ranges::is_sorted(order)) return y;
    Value* axes =
        emit.Constant(Tensor::FromInts(kI32, {std::ssize(order)}, order));
    return CallWithScales({Op(circle::kDomain, "TRANSPOSE"), {y, axes}},
                          order.size() > 4 ? 4 : 2, type, notes, emit);
  });
}

Pass::Result Visit(Node& node, PassContext& context) {
  if (node.op() == kQuantize) return AbsorbQuantize(node, context);
  const Kernel* kernel = KernelOf(&node);
  if (!kernel) return false;
  if (!IsFloat(ElementOf(node.output(0))))
    return DelayTransposes(node, *kernel, context);
  return kernel->kind == kMoves ? DelayDequantize(node, context) : false;
}

}  // namespace

Pass FuseIntegerKernels() {
  return Pass::OnEachNode("fuse-integer-kernels", Visit);
}

}  // namespace graphir::to_circle
