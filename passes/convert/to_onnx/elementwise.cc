// Arithmetic, comparisons, activations and casts.

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <ranges>

#include "absl/base/no_destructor.h"
#include "graphir/ops/circle.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

Value* IsNegative(Converter& s, Value* x) { return s.Call("Less", {x, 0.0}); }

Value* Differ(Converter& s, Value* a, Value* b) {
  return s.Call("Not", {s.Call("Equal", {a, b})});
}

// Div rounds integers towards zero, and Mod takes the divisor's sign. They
// disagree just where the quotient was rounded up.
Value* FloorQuotient(Converter& s, Value* a, Value* b) {
  if (IsFloat(ElementOf(a))) {
    // LiteRT divides in float64.
    Value* exact = s.Call("Div", {s.Cast(a, kF64), s.Cast(b, kF64)});
    return s.Cast(s.Call("Floor", {exact}), ElementOf(a));
  }
  Value* quotient = s.Call("Div", {a, b});
  Value* rest = s.Call("Sub", {a, s.Call("Mul", {quotient, b})});
  Value* was_rounded_up = Differ(s, rest, s.Call("Mod", {a, b}));
  return s.Call("Sub", {quotient, s.Cast(was_rounded_up, ElementOf(a))});
}

// For floats, Mod has only the remainder with the dividend's sign.
void FloorMod(Converter& s) {
  if (!IsFloat(ElementOf(s[0]))) return s.Return(s.Call("Mod", {s[0], s[1]}));
  Value* rest = s.Call("Mod", {s[0], s[1]}, {{"fmod", 1}});
  Value* opposes = IsNegative(s, s.Call("Mul", {rest, s.Call("Sign", {s[1]})}));
  s.Return(s.Call("Where", {opposes, s.Call("Add", {rest, s[1]}), rest}));
}

// BitShift has no signed types. LiteRT clamps the count to the type's width.
void RightShift(Converter& s) {
  const ElementType element = ElementOf(s[0]);
  Value* count = s.Clip(s[1], 0, BitWidth(element) - 1);
  if (!IsSignedInteger(element))
    return s.Return(
        s.Call("BitShift", {s[0], count}, {{"direction", "RIGHT"}}));
  RequireWellFormed(element != kI64);
  Value* power = s.Call(
      "BitShift", {s.Constant(Tensor::Scalar(kU64, 1)), s.Cast(count, kU64)},
      {{"direction", "LEFT"}});
  Value* wide = s.AsInt64(s[0]);
  s.Return(s.Cast(FloorQuotient(s, wide, s.AsInt64(power)), element));
}

void Atan2(Converter& s) {
  Value* y = s[0];
  Value* x = s[1];
  const auto has_sign_bit = [&](Value* v) {
    return IsNegative(s, s.Call("Add", {v, s.Call("Reciprocal", {v})}));
  };
  // Two zeros, or two infinities, have no quotient.
  Value* slope = s.Call(
      "Where", {s.Call("Equal", {s.Call("Abs", {y}), s.Call("Abs", {x})}),
                s.Call("Mul", {s.Call("Sign", {y}), s.Call("Sign", {x})}),
                s.Call("Div", {y, x})});
  Value* angle = s.Call("Atan", {slope});
  Value* half_turn =
      s.Call("Where", {has_sign_bit(y), s.Like(y, -std::numbers::pi),
                       s.Like(y, std::numbers::pi)});
  s.Return(s.Call("Where",
                  {has_sign_bit(x), s.Call("Add", {angle, half_turn}), angle}));
}

void AddN(Converter& s) {
  Value* sum = s[0];
  for (size_t i = 1; i < s.node().inputs().size(); ++i)
    sum = s.Call("Add", {sum, s[i]});
  s.Return(sum);
}

// ONNX's slope cannot make the result larger than the input.
void Prelu(Converter& s) {
  Value* x = s[0];
  Value* slope = s[1];
  bool fits = RankOf(slope) <= RankOf(x);
  for (int64_t axis = -1; fits && axis >= -RankOf(slope); --axis)
    fits = DimOf(slope, axis) == 1 || DimOf(x, axis).size() > 1;
  s.Return(
      fits ? s.Call("PRelu", {x, slope})
           : s.Call("Where", {IsNegative(s, x), s.Call("Mul", {x, slope}), x}));
}

// A list of conditions picks whole rows.
void Select(Converter& s) {
  const Ints new_axes = RankOf(s[0]) == 1 ? Iota(1, RankOf(s[1])) : Ints();
  s.Return(s.Call("Where", {s.Unsqueeze(s[0], new_axes), s[1], s[2]}));
}

// The type of the result decides, whatever the options say.
void CastElements(Converter& s) {
  s.Ignore("in_data_type");
  s.Ignore("out_data_type");
  s.Return(s.Cast(s[0], s.ResultElement()));
}

// LowerWithScales does all the work.
void Quantize(Converter& s) {
  Require(IsFloat(s.ResultElement()), "needs a result with a scale");
  s.Return(s[0]);
}

void Dequantize(Converter& s) {
  Require(IsFloat(ElementOf(s[0])), "needs an input with a scale");
  s.Return(s.Cast(s[0], s.ResultElement()));
}

void Bucketize(Converter& s) {
  const auto given = s.Get<std::vector<float>>("boundaries", {});
  RequireWellFormed(std::ranges::is_sorted(given));
  const ElementType element = ElementOf(s[0]) == kF64 ? kF64 : kF32;
  Value* bounds = s.Constant(
      Tensor::FromDoubles(element, {std::ssize(given)},
                          std::vector<double>(given.begin(), given.end())));
  Value* ahead =
      s.Call("Less", {s.Unsqueeze(s.Cast(s[0], element), {-1}), bounds});
  Value* passed = s.Cast(s.Call("Not", {ahead}), kI32);
  s.Return(s.Call("ReduceSum", {passed, s.List({-1})}, {{"keepdims", 0}}));
}

// The range is nudged so that 0 is one of its levels. Ties round up.
void FakeQuant(Converter& s) {
  const int64_t bits = s.Int("num_bits");
  const float min = s.Float("min");
  const float max = s.Float("max");
  RequireWellFormed(bits > 0 && bits <= 16 && min < max);
  const auto last = static_cast<float>((int64_t{1} << bits) - 1);
  const float scale = (max - min) / last;
  const float zero = std::round(std::clamp(-min / scale, 0.0F, last));
  Value* step = s.Like(s[0], scale);
  Value* levels = s.Clip(s.Call("Div", {s[0], step}), -zero, last - zero);
  Value* level = s.Call("Floor", {s.Call("Add", {levels, s.Like(step, 0.5)})});
  s.Return(s.Call("Mul", {level, step}));
}

void Gelu(Converter& s) {
  s.Return(s.Call("Gelu", {s[0]},
                  s.Flag("approximate") ? Attributes{{"approximate", "tanh"}}
                                        : Attributes()));
}

// TensorFlow puts the element type into the options.
void Erf(Converter& s) {
  s.Ignore("custom_options");
  s.Return(s.Call("Erf", {s[0]}));
}

void SquaredDifference(Converter& s) {
  Value* difference = s.Call("Sub", {s[0], s[1]});
  s.Return(s.Call("Mul", {difference, difference}));
}

void ZerosLike(Converter& s) {
  s.Return(s.Call("Expand", {s.Like(s[0], 0), s.Call("Shape", {s[0]})}));
}

constexpr Operator kElementwiseOperators[] = {
    {"ADD_N", "Add", AddN},
    {"ATAN2", "Atan", Atan2},
    {"BITWISE_XOR", "BitwiseXor"},
    {"BUCKETIZE", "Less, ReduceSum", Bucketize},
    {"CAST", "Cast", CastElements},
    {"DEQUANTIZE", "DequantizeLinear, Cast or a constant", Dequantize},
    {"FAKE_QUANT", "Clip, Floor", FakeQuant},
    {"FLOOR_DIV", "Div",
     [](Converter& s) { s.Return(FloorQuotient(s, s[0], s[1])); }},
    {"FLOOR_MOD", "Mod", FloorMod},
    {"GELU", "Gelu", Gelu},
    {"LEAKY_RELU", "LeakyRelu",
     [](Converter& s) {
       s.Return(s.Call("LeakyRelu", {s[0]}, {{"alpha", s.Float("alpha")}}));
     }},
    {"NOT_EQUAL", "Equal, Not",
     [](Converter& s) { s.Return(Differ(s, s[0], s[1])); }},
    {"PRELU", "PRelu", Prelu},
    {"QUANTIZE", "QuantizeLinear", Quantize},
    {"RELU", "Relu", [](Converter& s) { s.Return(s.Relu(s[0])); }},
    {"RELU6", "Clip", [](Converter& s) { s.Return(s.Clip(s[0], 0, 6)); }},
    {"RELU_0_TO_1", "Clip", [](Converter& s) { s.Return(s.Clip(s[0], 0, 1)); }},
    {"RELU_N1_TO_1", "Clip",
     [](Converter& s) { s.Return(s.Clip(s[0], -1, 1)); }},
    {"RIGHT_SHIFT", "BitShift", RightShift},
    {"RSQRT", "Sqrt, Reciprocal",
     [](Converter& s) {
       s.Return(s.Call("Reciprocal", {s.Call("Sqrt", {s[0]})}));
     }},
    {"SELECT", "Where", Select},
    {"SQUARE", "Mul",
     [](Converter& s) { s.Return(s.Call("Mul", {s[0], s[0]})); }},
    {"SQUARED_DIFFERENCE", "Sub, Mul", SquaredDifference},
    {"ZEROS_LIKE", "Expand", ZerosLike},
    {"custom.Erf", "Erf", Erf},
    {"custom.FlexErf", "Erf", Erf},
};

}  // namespace

// Adds the builtins of circle::Twins, which need no row of their own.
Operators ElementwiseOperators() {
  static const absl::NoDestructor kAll([] {
    std::map<std::string_view, Operator> by_name;
    for (const circle::Twin& twin : circle::Twins()) {
      if (twin.num_inputs > 0)
        by_name[twin.builtin] = {twin.builtin, twin.standard};
    }
    for (const Operator& row : kElementwiseOperators) by_name[row.name] = row;
    const auto rows = std::views::values(by_name);
    return std::vector<Operator>(rows.begin(), rows.end());
  }());
  return *kAll;
}

}  // namespace graphir::to_onnx
