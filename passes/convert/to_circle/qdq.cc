// Turns QuantizeLinear and DequantizeLinear into QUANTIZE and DEQUANTIZE, which
// find their scales on their integers. What lies between is lowered as floats,
// and FuseIntegerKernels then makes one builtin of each group.

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "graphir/support/status.h"
#include "passes/common/integer_builtins.h"
#include "passes/convert/obstacles.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

using enum ElementType;
using builtins::Dequantized;
using builtins::Quantized;
using builtins::QuantizedConstant;

bool IsStandardQdq(const Node& node) {
  return node.op().domain().empty() &&
         (IsQuantize(node) || IsDequantize(node)) && node.input(0) &&
         node.output(0);
}

bool CanHoldScales(const Value* value, const Quantization& by) {
  if (ElementOf(value) == kI16)
    return by.is_per_tensor() && by.zero_points[0] == 0;
  return ElementOf(value) == kI8 || ElementOf(value) == kU8;
}

bool MovesFirstInput(const Node* node) {
  return node && node->op().domain().empty() && node->input(0) &&
         node->output(0) &&
         (IsReshape(*node) || HasTrait(*node, Trait::kSelects));
}

Quantization ScalesOf(const Node& node) {
  std::optional<Quantization> by = ViewQuantization(node);
  const Value* real = IsQuantize(node) ? node.input(0) : node.output(0);
  if (!by || !by->details.empty() ||
      by->scales.size() != by->zero_points.size() || ElementOf(real) != kF32)
    Refuse("needs float32, and constant scales for the tensor or for one axis");
  Require(std::ranges::all_of(
              by->scales,
              [](double scale) { return scale > 0 && std::isfinite(scale); }),
          "needs positive scales");
  if (!by->is_per_tensor()) by->axis = AxisIn(by->axis, RankOf(real));
  return *std::move(by);
}

// Gives the scales to `integers`, and to all that is only moved from it.
void NoteScales(Value& integers, const Quantization& by) {
  for (Values pending = {&integers}; !pending.empty();) {
    Value* value = pending.back();
    pending.pop_back();
    if (!IsPlain(*value)) continue;
    value->set_notes(circle::QuantizationNotes(by));
    for (const Use& use : value->uses()) {
      if (use.index() != 0 || !MovesFirstInput(use.user())) continue;
      for (Value* moved : use.user()->outputs()) {
        if (moved) pending.push_back(moved);
      }
    }
  }
}

// Applies `function` to each element of `data` with its scale and zero point.
Tensor Mapped(const Tensor& data, const Quantization& by, ElementType to,
              const auto& function) {
  int64_t run = 1;
  for (size_t axis = by.axis + 1; axis < data.rank(); ++axis)
    run *= data.dims()[axis];
  RequireWellFormed(by.is_per_tensor() ||
                    At(data.dims(), by.axis) == std::ssize(by.scales));
  std::vector<double> numbers = data.ToDoubles();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    const size_t channel = i / run % by.scales.size();
    numbers[i] = function(numbers[i], by.scales[channel],
                          static_cast<double>(by.zero_points[channel]));
  }
  return Tensor::FromDoubles(to, data.dims(), numbers);
}

// The new value inherits the declared type. A builtin's result has no other.
void Replace(Value* old, Value* with, Emitter& emit) {
  old->set_declared_type(old->type());
  emit.rewrite().Replace(old, with);
}

// The nodes that read the result of `quantize`, if all only undo it.
std::vector<Node*> Undoers(const Node& quantize) {
  std::vector<Node*> users;
  for (const Use& use : quantize.output(0)->uses()) {
    Node* user = use.user();
    if (!user || &user->graph() != &quantize.graph() || !IsStandardQdq(*user) ||
        !IsDequantize(*user) ||
        ViewQuantization(*user) != ViewQuantization(quantize))
      return {};
    users.push_back(user);
  }
  return users;
}

// Whether a mask may have made elements of `real` huge: a large constant, or an
// input that it is computed from element by element.
bool MayHoldMask(const Value& real, double huge) {
  constexpr size_t kMostValues = 64;
  std::vector<const Value*> reached = {&real};
  bool computes = false;
  for (size_t i = 0; i < std::min(reached.size(), kMostValues); ++i) {
    if (!reached[i] || !IsFloat(ElementOf(reached[i]))) continue;
    const Node* node = reached[i]->producer();
    if (const std::optional<Tensor> data = ViewConstant(*reached[i])) {
      if (std::ranges::any_of(data->ToDoubles(),
                              [&](double x) { return std::abs(x) > huge; }))
        return true;
    } else if (!node) {
      if (computes) return true;
    } else if (IsElementwise(*node) || IsReshape(*node) ||
               HasTrait(*node, Trait::kSelects)) {
      computes |= IsElementwise(*node);
      reached.insert(reached.end(), node->inputs().begin(),
                     node->inputs().end());
    }
  }
  return false;
}

// LiteRT's own QUANTIZE wraps a number that is over 2^31 steps from zero.
Value* WithinInt32(Value* real, const Quantization& by, Emitter& emit) {
  const double huge = 0x1p30 * by.scales[0];
  return MayHoldMask(*real, huge) ? emit.Call(ops::kClip, {real, -huge, huge})
                                  : real;
}

void LowerQuantize(const Node& node, Emitter& emit) {
  Quantization by = ScalesOf(node);
  Value* integers = node.output(0);
  Require(
      CanHoldScales(integers, by),
      "needs integers of 8 bits, or int16 with one scale and no zero point");
  if (const std::optional<Tensor> data = ViewConstant(*node.input(0))) {
    const auto rounded = [](double x, double scale, double zero) {
      return std::nearbyint(RoundTo(kF32, x / scale)) + zero;
    };
    return Replace(
        integers,
        emit.Constant(Mapped(*data, by, ElementOf(integers), rounded)), emit);
  }
  Require(by.is_per_tensor(), "needs one scale for an activation");
  Value* x = WithinInt32(node.input(0), by, emit);
  const std::vector<Node*> users = Undoers(node);
  if (users.empty()) {
    NoteScales(*integers, by);
    return Replace(integers, Quantized(x, by, ElementOf(integers), emit), emit);
  }
  // LiteRT's kernels with a scale for each channel take only int8.
  const bool is_unsigned = ElementOf(integers) == kU8;
  by.zero_points[0] -= is_unsigned ? 128 : 0;
  Value* real = Dequantized(
      Quantized(x, by, is_unsigned ? kI8 : ElementOf(integers), emit), emit);
  emit.rewrite().Cover(node);
  for (const Node* user : users) Replace(user->output(0), real, emit);
}

Value* LowerDequantize(const Node& node, Emitter& emit) {
  const Quantization by = ScalesOf(node);
  Value* integers = node.input(0);
  if (const std::optional<Tensor> data = ViewConstant(*integers)) {
    Require(data->is_numeric() && IsInteger(data->element_type()),
            "needs integers of at least 8 bits");
    if (!CanHoldScales(integers, by)) {
      const auto real = [](double x, double scale, double zero) {
        return (x - zero) * scale;
      };
      return emit.Constant(Mapped(*data, by, kF32, real));
    }
    return Dequantized(QuantizedConstant(*data, by, integers->name(), emit),
                       emit);
  }
  Require(by.is_per_tensor(), "needs one scale for an activation");
  Value* source = integers;
  while (MovesFirstInput(source->producer()))
    source = source->producer()->input(0);
  if (source->kind() == Value::Kind::kInput && !source->graph().parent() &&
      CanHoldScales(source, by))
    NoteScales(*source, by);
  Require(!IsPlain(*integers) && ViewQuantization(*integers) == by,
          "needs integers that an input or a QuantizeLinear gives with the "
          "same scale");
  return Dequantized(integers, emit);
}

Pass::Result LowerQdq(Obstacles& obstacles, Node& node, PassContext& context) {
  if (!IsStandardQdq(node) || !node.input(0)->type().rank()) return false;
  Rewrite rewrite(context, node, "lower", node.op().name());
  rewrite.Write([&](Emitter& emit) {
    if (IsQuantize(node)) return LowerQuantize(node, emit);
    Replace(node.output(0), LowerDequantize(node, emit), emit);
  });
  GRAPHIR_ASSIGN_OR_RETURN(const bool done, rewrite.Commit());
  if (!done) obstacles.AddRefusedRewrite();
  return done;
}

}  // namespace

Pass LowerQuantization() {
  return {
      "lower-quantization", [](PassContext& context) -> Pass::Result {
        Obstacles obstacles;
        GRAPHIR_ASSIGN_OR_RETURN(
            const bool changed,
            Pass::OnEachNode("", std::bind_front(LowerQdq, std::ref(obstacles)))
                .Run(context));
        GRAPHIR_RETURN_IF_ERROR(obstacles.ToStatus("TFLite"));
        return changed;
      }};
}

}  // namespace graphir::to_circle
