// Arithmetic, comparisons, activations and casts.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/to_onnx/operators.h"
#include "passes/to_onnx/site.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

Value* IsNegative(Site& s, Value* x) {
  return s.Emit("Less", {x, s.Like(x, 0)});
}

Value* Differ(Site& s, Value* a, Value* b) {
  return s.Emit("Not", {s.Emit("Equal", {a, b})});
}

// Div rounds integers towards zero, and Mod takes the divisor's sign. They
// disagree just where the quotient was rounded up.
Value* FloorQuotient(Site& s, Value* a, Value* b) {
  if (IsFloat(ElementOf(a))) {
    // LiteRT divides in float64.
    Value* exact = s.Emit("Div", {s.Cast(a, kF64), s.Cast(b, kF64)});
    return s.Cast(s.Emit("Floor", {exact}), ElementOf(a));
  }
  Value* quotient = s.Emit("Div", {a, b});
  Value* rest = s.Emit("Sub", {a, s.Emit("Mul", {quotient, b})});
  Value* was_rounded_up = Differ(s, rest, s.Emit("Mod", {a, b}));
  return s.Emit("Sub", {quotient, s.Cast(was_rounded_up, ElementOf(a))});
}

// For floats, Mod has only the remainder with the dividend's sign.
void FloorMod(Site& s) {
  if (!IsFloat(ElementOf(s[0]))) return s.Return(s.Emit("Mod", {s[0], s[1]}));
  Value* rest = s.Emit("Mod", {s[0], s[1]}, {{"fmod", 1}});
  Value* opposes = IsNegative(s, s.Emit("Mul", {rest, s.Emit("Sign", {s[1]})}));
  s.Return(s.Emit("Where", {opposes, s.Emit("Add", {rest, s[1]}), rest}));
}

// BitShift has no signed types. LiteRT clamps the count to the type's width.
void RightShift(Site& s) {
  const ElementType element = ElementOf(s[0]);
  Value* count = s.Clip(s[1], 0, BitWidth(element) - 1);
  if (!IsSignedInteger(element))
    return s.Return(
        s.Emit("BitShift", {s[0], count}, {{"direction", "RIGHT"}}));
  RequireWellFormed(element != kI64);
  Value* power = s.Emit(
      "BitShift", {s.Constant(Tensor::Scalar(kU64, 1)), s.Cast(count, kU64)},
      {{"direction", "LEFT"}});
  Value* wide = s.AsInt64(s[0]);
  s.Return(s.Cast(FloorQuotient(s, wide, s.AsInt64(power)), element));
}

void Atan2(Site& s) {
  Value* y = s[0];
  Value* x = s[1];
  const auto has_sign_bit = [&](Value* v) {
    return IsNegative(s, s.Emit("Add", {v, s.Emit("Reciprocal", {v})}));
  };
  // Two zeros, or two infinities, have no quotient.
  Value* slope = s.Emit(
      "Where", {s.Emit("Equal", {s.Emit("Abs", {y}), s.Emit("Abs", {x})}),
                s.Emit("Mul", {s.Emit("Sign", {y}), s.Emit("Sign", {x})}),
                s.Emit("Div", {y, x})});
  Value* angle = s.Emit("Atan", {slope});
  Value* half_turn =
      s.Emit("Where", {has_sign_bit(y), s.Like(y, -std::numbers::pi),
                       s.Like(y, std::numbers::pi)});
  s.Return(s.Emit("Where",
                  {has_sign_bit(x), s.Emit("Add", {angle, half_turn}), angle}));
}

void AddN(Site& s) {
  Value* sum = s[0];
  for (size_t i = 1; i < s.node().inputs().size(); ++i)
    sum = s.Emit("Add", {sum, s[i]});
  s.Return(sum);
}

// ONNX's slope cannot make the result larger than the input.
void Prelu(Site& s) {
  Value* x = s[0];
  Value* slope = s[1];
  bool fits = RankOf(slope) <= RankOf(x);
  for (int64_t axis = -1; fits && axis >= -RankOf(slope); --axis)
    fits = DimOf(slope, axis) == 1 || DimOf(x, axis).size() > 1;
  s.Return(
      fits ? s.Emit("PRelu", {x, slope})
           : s.Emit("Where", {IsNegative(s, x), s.Emit("Mul", {x, slope}), x}));
}

// A list of conditions picks whole rows.
void Select(Site& s) {
  Ints new_axes;
  for (int64_t axis = 1; RankOf(s[0]) == 1 && axis < RankOf(s[1]); ++axis)
    new_axes.push_back(axis);
  s.Return(s.Emit("Where", {s.Unsqueeze(s[0], new_axes), s[1], s[2]}));
}

// The type of the result decides, whatever the options say.
void CastElements(Site& s) {
  s.Ignore("in_data_type");
  s.Ignore("out_data_type");
  s.Return(s.Cast(s[0], s.ResultElement()));
}

void Dequantize(Site& s) {
  if (!IsFloat(ElementOf(s[0]))) Refuse("is converted only from float16");
  s.Return(s.Cast(s[0], s.ResultElement()));
}

void Bucketize(Site& s) {
  const auto given = s.Option<std::vector<float>>("boundaries", {});
  RequireWellFormed(std::ranges::is_sorted(given));
  const ElementType element = ElementOf(s[0]) == kF64 ? kF64 : kF32;
  Value* bounds = s.Constant(
      Tensor::FromDoubles(element, {std::ssize(given)},
                          std::vector<double>(given.begin(), given.end())));
  Value* ahead =
      s.Emit("Less", {s.Unsqueeze(s.Cast(s[0], element), {-1}), bounds});
  Value* passed = s.Cast(s.Emit("Not", {ahead}), kI32);
  s.Return(s.Emit("ReduceSum", {passed, s.List({-1})}, {{"keepdims", 0}}));
}

// The range is nudged so that 0 is one of its levels. Ties round up.
void FakeQuant(Site& s) {
  const int64_t bits = s.Int("num_bits");
  const float min = s.Float("min");
  const float max = s.Float("max");
  RequireWellFormed(bits > 0 && bits <= 16 && min < max);
  const auto last = static_cast<float>((int64_t{1} << bits) - 1);
  const float scale = (max - min) / last;
  const float zero = std::round(std::clamp(-min / scale, 0.0F, last));
  Value* step = s.Like(s[0], scale);
  Value* levels = s.Clip(s.Emit("Div", {s[0], step}), -zero, last - zero);
  Value* level = s.Emit("Floor", {s.Emit("Add", {levels, s.Like(step, 0.5)})});
  s.Return(s.Emit("Mul", {level, step}));
}

void Gelu(Site& s) {
  s.Return(s.Emit("Gelu", {s[0]},
                  s.Flag("approximate") ? Attributes{{"approximate", "tanh"}}
                                        : Attributes()));
}

// TensorFlow puts the element type into the options.
void Erf(Site& s) {
  s.Ignore("custom_options");
  s.Return(s.Emit("Erf", {s[0]}));
}

void SquaredDifference(Site& s) {
  Value* difference = s.Emit("Sub", {s[0], s[1]});
  s.Return(s.Emit("Mul", {difference, difference}));
}

void ZerosLike(Site& s) {
  s.Return(s.Emit("Expand", {s.Like(s[0], 0), s.Emit("Shape", {s[0]})}));
}

constexpr Operator kElementwiseOperators[] = {
    {"ABS", "Abs"},
    {"ADD", "Add"},
    {"ADD_N", "Add", AddN},
    {"ATAN2", "Atan", Atan2},
    {"BITWISE_XOR", "BitwiseXor"},
    {"BUCKETIZE", "Less, ReduceSum", Bucketize},
    {"CAST", "Cast", CastElements},
    {"CEIL", "Ceil"},
    {"COS", "Cos"},
    {"DEQUANTIZE", "Cast, or a constant", Dequantize},
    {"DIV", "Div"},
    {"ELU", "Elu"},
    {"EQUAL", "Equal"},
    {"EXP", "Exp"},
    {"FAKE_QUANT", "Clip, Floor", FakeQuant},
    {"FLOOR", "Floor"},
    {"FLOOR_DIV", "Div",
     [](Site& s) { s.Return(FloorQuotient(s, s[0], s[1])); }},
    {"FLOOR_MOD", "Mod", FloorMod},
    {"GELU", "Gelu", Gelu},
    {"GREATER", "Greater"},
    {"GREATER_EQUAL", "GreaterOrEqual"},
    {"HARD_SWISH", "HardSwish"},
    {"LEAKY_RELU", "LeakyRelu",
     [](Site& s) {
       s.Return(s.Emit("LeakyRelu", {s[0]}, {{"alpha", s.Float("alpha")}}));
     }},
    {"LESS", "Less"},
    {"LESS_EQUAL", "LessOrEqual"},
    {"LOG", "Log"},
    {"LOGICAL_AND", "And"},
    {"LOGICAL_NOT", "Not"},
    {"LOGICAL_OR", "Or"},
    {"LOGISTIC", "Sigmoid"},
    {"MAXIMUM", "Max"},
    {"MINIMUM", "Min"},
    {"MUL", "Mul"},
    {"NEG", "Neg"},
    {"NOT_EQUAL", "Equal, Not",
     [](Site& s) { s.Return(Differ(s, s[0], s[1])); }},
    {"POW", "Pow"},
    {"PRELU", "PRelu", Prelu},
    {"RELU", "Relu", [](Site& s) { s.Return(s.Relu(s[0])); }},
    {"RELU6", "Clip", [](Site& s) { s.Return(s.Clip(s[0], 0, 6)); }},
    {"RELU_0_TO_1", "Clip", [](Site& s) { s.Return(s.Clip(s[0], 0, 1)); }},
    {"RELU_N1_TO_1", "Clip", [](Site& s) { s.Return(s.Clip(s[0], -1, 1)); }},
    {"RIGHT_SHIFT", "BitShift", RightShift},
    {"ROUND", "Round"},
    {"RSQRT", "Sqrt, Reciprocal",
     [](Site& s) { s.Return(s.Emit("Reciprocal", {s.Emit("Sqrt", {s[0]})})); }},
    {"SELECT", "Where", Select},
    {"SELECT_V2", "Where"},
    {"SIGN", "Sign"},
    {"SIN", "Sin"},
    {"SQRT", "Sqrt"},
    {"SQUARE", "Mul", [](Site& s) { s.Return(s.Emit("Mul", {s[0], s[0]})); }},
    {"SQUARED_DIFFERENCE", "Sub, Mul", SquaredDifference},
    {"SUB", "Sub"},
    {"TANH", "Tanh"},
    {"ZEROS_LIKE", "Expand", ZerosLike},
    {"custom.Erf", "Erf", Erf},
    {"custom.FlexErf", "Erf", Erf},
};

}  // namespace

Operators ElementwiseOperators() { return kElementwiseOperators; }

}  // namespace graphir::to_onnx
