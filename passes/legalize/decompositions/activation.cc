// Activations, as simpler ones and arithmetic.

#include <numbers>
#include <string>

#include "graphir/ops/views.h"
#include "graphir/support/advice.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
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

Values SwiGlu(Decomposer& s) {
  return {s.Call("Mul", {Gated(s, 1).front(), s.input(1)})};
}

Value* GeluOf(Decomposer& s, Value* x, std::string_view form) {
  constexpr double kCubic = 0.044715;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  RequireWellFormed(form == "none" || form == "tanh");
  Value* gate = nullptr;
  if (form == "none") {
    gate = s.Call("Erf", {s.Call("Mul", {x, 1 / std::numbers::sqrt2})});
  } else {
    Value* square = s.Call("Mul", {s.Call("Mul", {x, kSlope * kCubic}), x});
    gate =
        s.Call("Tanh", {s.Call("Mul", {x, s.Call("Add", {square, kSlope})})});
  }
  return s.Call("Mul", {s.Call("Mul", {x, 0.5}), s.Call("Add", {gate, 1.0})});
}

Values Gelu(Decomposer& s) {
  const auto form =
      StandardAttributes(s.node()).GetOr<std::string>("approximate", "none");
  return {GeluOf(s, s.input(0), form.value_or(""))};
}

// ONNX Runtime's, as the standard one where the opset has that.
Values BiasedGelu(Decomposer& s, const char* form) {
  constexpr int64_t kGeluOpset = 20;
  Value* bias = s.node().input(1);
  Value* x = bias ? s.Call("Add", {s.input(0), bias}) : s.input(0);
  return {s.opset() < kGeluOpset
              ? GeluOf(s, x, form)
              : s.Call("Gelu", {x}, {{"approximate", form}})};
}

Values HardSwishByGate(Decomposer& s) {
  Value* x = s.input(0);
  return {s.Call("Mul", {x, s.Call("HardSigmoid", {x}, {{"alpha", 1.0 / 6}})})};
}

Values HardSwishByClip(Decomposer& s) {
  Value* x = s.input(0);
  Value* gate = s.Call("Clip", {s.Call("Add", {x, 3.0}), 0.0, 6.0});
  return {s.Call("Mul", {x, s.Call("Mul", {gate, 1.0 / 6})})};
}

Values Sloped(Decomposer& s, Operand slope) {
  Value* x = s.input(0);
  return {s.Call("Add", {s.Call("Relu", {x}),
                         s.Call("Mul", {s.Call("Min", {x, 0.0}), slope})})};
}

Values SlopedByChoice(Decomposer& s, Operand slope) {
  Value* x = s.input(0);
  return {s.Call("Where",
                 {s.Call("Less", {x, 0.0}), s.Call("Mul", {x, slope}), x})};
}

// With a slope above 0 and up to 1, the larger of the two lines is the right
// one.
Values LeakyReluByMax(Decomposer& s) {
  const double slope = s.Float("alpha", 0.01F);
  if (slope <= 0 || slope > 1) return {};
  return {s.Call("Max", {s.input(0), s.Call("Mul", {s.input(0), slope})})};
}

// exp(x) - 1 would lose a small x. With t = tanh(x / 2) it is 2 t / (1 - t).
Values Elu(Decomposer& s) {
  Value* x = s.input(0);
  Value* t = s.Call("Tanh", {s.Call("Mul", {s.Call("Min", {x, 0.0}), 0.5})});
  Value* below = s.Call("Div", {s.Call("Mul", {t, 2.0 * s.Float("alpha", 1)}),
                                s.Call("Sub", {1.0, t})});
  return {s.Call("Add", {s.Call("Relu", {x}), below})};
}

Values Sigmoid(Decomposer& s) {
  Value* odds = s.Call("Exp", {s.Call("Neg", {s.input(0)})});
  return {s.Call("Reciprocal", {s.Call("Add", {odds, 1.0})})};
}

Values Clip(Decomposer& s) {
  Require(s.node().attributes().empty(), advice::NeedsOpset(11));
  Value* x = s.input(0);
  if (Value* low = s.node().input(1)) x = s.Call("Max", {x, s.AsScalar(low)});
  if (Value* high = s.node().input(2)) x = s.Call("Min", {x, s.AsScalar(high)});
  return {x};
}

}  // namespace

Table ActivationRows() {
  using S = Decomposer&;
  const auto exact_gelu = [](S s) { return BiasedGelu(s, "none"); };
  return {
      {Op("Celu"), Celu},
      {Op("Clip"), Clip},
      {Op("Elu"), Elu},
      {Op("Gelu"), Gelu},
      {Op("HardSigmoid"), HardSigmoid},
      {Op("HardSwish"), HardSwishByClip},
      {Op("HardSwish"), HardSwishByGate},
      {Op("LeakyRelu"), LeakyReluByMax},
      {Op("LeakyRelu"), [](S s) { return Sloped(s, s.Float("alpha", 0.01F)); }},
      {Op("PRelu"), [](S s) { return Sloped(s, s.input(1)); }},
      {Op("PRelu"), [](S s) { return SlopedByChoice(s, s.input(1)); }},
      {Op("Relu"), [](S s) -> Values { return {s.Call("Max", {s[0], 0.0})}; }},
      {Op("Relu"), [](S s) -> Values { return {s.Call("Clip", {s[0], 0.0})}; }},
      {Op("Selu"), Selu},
      {Op("Shrink"), Shrink},
      {Op("Sigmoid"), Sigmoid},
      {Op("SwiGLU"), SwiGlu},
      {Op("Swish"), [](S s) { return Gated(s, 1); }},
      {Op("ThresholdedRelu"), ThresholdedRelu},
      {ort::kBiasGelu, exact_gelu},
      {ort::kFastGelu, [](S s) { return BiasedGelu(s, "tanh"); }},
      {ort::kGelu, exact_gelu},
      {ort::kQuickGelu, [](S s) { return Gated(s, 1.702F); }},
  };
}

}  // namespace graphir::legalize
