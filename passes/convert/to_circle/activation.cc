// Activations whose formulas have parameters.

#include <cmath>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/convert/to_circle/decomposer.h"

namespace graphir::to_circle {
namespace {

Values Celu(Decomposer& s) {
  const double alpha = s.Float("alpha", 1);
  Require(alpha > 0, "needs a positive alpha");
  Value* x = s.input(0);
  if (alpha == 1) return {s.Call("Elu", {x})};
  // Dividing a large positive x would overflow.
  Value* unit =
      s.Call("Elu", {s.Call("Div", {s.Call("Min", {x, 0.0}), alpha})});
  return {s.Call("Add", {s.Call("Relu", {x}), s.Call("Mul", {unit, alpha})})};
}

Values Selu(Decomposer& s) {
  Value* elu =
      s.Call("Elu", {s.input(0)}, {{"alpha", s.Float("alpha", 1.67326319F)}});
  return {s.Call("Mul", {elu, s.Float("gamma", 1.05070102F)})};
}

// Scaled so that the Clip is a RELU6, which then fuses into the ADD.
Values HardSigmoid(Decomposer& s) {
  constexpr double kTop = 6;
  Value* line =
      s.Call("Add", {s.Call("Mul", {s.input(0), kTop * s.Float("alpha", 0.2F)}),
                     kTop * s.Float("beta", 0.5F)});
  return {s.Call("Div", {s.Call("Clip", {line, 0.0, kTop}), kTop})};
}

Values ThresholdedRelu(Decomposer& s) {
  Value* x = s.input(0);
  return {
      s.Call("Where", {s.Call("Greater", {x, s.Float("alpha", 1)}), x, 0.0})};
}

Values Shrink(Decomposer& s) {
  Value* x = s.input(0);
  Require(IsFloat(ElementOf(x)), "needs floats");
  const double bias = s.Float("bias", 0);
  const double edge = s.Float("lambd", 0.5F);
  Value* upper = s.Call(
      "Where", {s.Call("Greater", {x, edge}), s.Call("Sub", {x, bias}), 0.0});
  return {s.Call(
      "Where", {s.Call("Less", {x, -edge}), s.Call("Add", {x, bias}), upper})};
}

Values Gated(Decomposer& s, float default_slope) {
  Value* x = s.input(0);
  const double slope = s.Float("alpha", default_slope);
  Value* gate = s.Call("Sigmoid", {slope == 1 ? x : s.Call("Mul", {x, slope})});
  return {s.Call("Mul", {x, gate})};
}

Values BiasedGelu(Decomposer& s, const char* form) {
  Value* bias = s.node().input(1);
  Value* x = bias ? s.Call("Add", {s.input(0), bias}) : s.input(0);
  return {s.Call("Gelu", {x}, {{"approximate", form}})};
}

// Whether it is a matrix product, perhaps scaled by a number.
bool IsScores(const Value* value) {
  const Node* source = value ? value->producer() : nullptr;
  if (source && (source->op() == ops::kMul || source->op() == ops::kDiv) &&
      source->input(0) && source->input(1) && ViewScalar(*source->input(1)))
    source = source->input(0)->producer();
  return source && source->op() == ops::kMatMul;
}

// PyTorch finds the rows of attention that are masked whole by the NaNs which
// Softmax makes of -inf. LiteRT's ADD turns -inf into the least float, so those
// rows are found in the mask itself. KeepInfinities handles any other sum, at a
// higher cost.
Values IsNanOfMaskedSoftmax(Decomposer& s) {
  Value* probabilities = s.input(0);
  const Node* softmax = probabilities->producer();
  if (!softmax || softmax->op() != ops::kSoftmax || !softmax->input(0))
    return {};
  const Node* sum = softmax->input(0)->producer();
  const auto* stated = softmax->attributes().Get<int64_t>("axis");
  const int64_t rank = std::ssize(SizesOf(probabilities));
  const int64_t from_end = s.Axis(stated ? *stated : -1) - rank;
  if (!sum || sum->op() != ops::kAdd) return {};
  const bool scores_come_first = IsScores(sum->input(0));
  if (!scores_come_first && !IsScores(sum->input(1))) return {};
  Value* mask = sum->input(scores_come_first ? 1 : 0);
  RequireWellFormed(mask != nullptr);
  s.rewrite().Cover(*softmax);
  s.rewrite().Cover(*sum);
  Value* is_open =
      s.Cast(s.Call("Greater", {mask, -HUGE_VAL}), ElementType::kF32);
  if (std::ssize(SizesOf(mask)) >= -from_end)
    is_open = s.Reduce("ReduceMax", is_open, {from_end});
  return {s.Call(
      "Or", {s.Call("Not", {s.Call("Equal", {probabilities, probabilities})}),
             s.Call("Equal", {is_open, 0.0})})};
}

}  // namespace

Table ActivationRows() {
  const Decomposition exact_gelu = [](Decomposer& s) {
    return BiasedGelu(s, "none");
  };
  return {
      {Op("Celu"), Celu},
      {Op("HardSigmoid"), HardSigmoid},
      {Op("IsNaN"), IsNanOfMaskedSoftmax},
      {Op("Selu"), Selu},
      {Op("Shrink"), Shrink},
      {Op("Swish"), [](Decomposer& s) { return Gated(s, 1); }},
      {Op("ThresholdedRelu"), ThresholdedRelu},
      {ort::kBiasGelu, exact_gelu},
      {ort::kFastGelu, [](Decomposer& s) { return BiasedGelu(s, "tanh"); }},
      {ort::kGelu, exact_gelu},
      {ort::kQuickGelu, [](Decomposer& s) { return Gated(s, 1.702F); }},
  };
}

}  // namespace graphir::to_circle
