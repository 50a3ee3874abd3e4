// Arithmetic, as other arithmetic.

#include <cmath>
#include <optional>
#include <utility>

#include "graphir/ops/views.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

Value* Negated(Decomposer& s, Value* x) { return s.Call("Neg", {x}); }

// As Floor is to Ceil, and Max to Min. The least integer has no negative.
Values Mirrored(Decomposer& s, std::string_view other) {
  FloatInput(s);
  Values negated;
  for (Value* input : s.inputs()) negated.push_back(Negated(s, input));
  return {Negated(s, s.Call(other, negated))};
}

Values TwoAtATime(Decomposer& s, std::string_view op) {
  if (s.node().inputs().size() == 2 && s.node().op().name() == op) return {};
  return {Chained(s, op, s.inputs())};
}

Values ByChoice(Decomposer& s, std::string_view takes_second) {
  if (s.node().inputs().size() != 2) return {};
  return {s.Call("Where", {s.Call(takes_second, {s[0], s[1]}), s[1], s[0]})};
}

// Against 0, no digit is lost.
Values ByRelu(Decomposer& s, bool is_max) {
  if (s.node().inputs().size() != 2 || !IsConstantOf(s[1], 0) ||
      RankOf(s[1]) != 0)
    return {};
  Value* x = FloatInput(s);
  return {is_max ? s.Call("Relu", {x})
                 : Negated(s, s.Call("Relu", {Negated(s, x)}))};
}

Values ByClip(Decomposer& s, bool is_max) {
  if (s.node().inputs().size() != 2 || RankOf(s[1]) != 0) return {};
  return {s.Call("Clip",
                 is_max ? Values{s[0], s[1]} : Values{s[0], nullptr, s[1]})};
}

Values MeanOfOperands(Decomposer& s) {
  return {s.Call("Div", {Chained(s, "Add", s.inputs()),
                         static_cast<double>(s.node().inputs().size())})};
}

Values AbsByRelus(Decomposer& s) {
  return {s.Call("Add",
                 {s.Call("Relu", {s[0]}), s.Call("Relu", {Negated(s, s[0])})})};
}

Values Sign(Decomposer& s) {
  const ElementType element = ElementOf(s[0]);
  return {s.Call("Sub", {s.Cast(s.Call("Greater", {s[0], 0.0}), element),
                         s.Cast(s.Call("Less", {s[0], 0.0}), element)})};
}

// By squaring.
Value* WholePower(Decomposer& s, Value* base, int64_t exponent) {
  Value* power = nullptr;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) power = power ? s.Call("Mul", {power, base}) : base;
    if (exponent > 1) base = s.Call("Mul", {base, base});
  }
  return power;
}

Values PowerOfConstant(Decomposer& s) {
  constexpr double kMostExponent = 64;
  Value* base = s.input(0);
  const std::optional<ScalarView> known = ViewScalar(*s.input(1));
  if (!known || std::cmp_greater(known->rank, RankOf(base)))
    Refuse("needs a constant exponent");
  const double size = std::abs(known->number);
  const bool is_whole = size == std::floor(size);
  Require(size > 0 && size <= kMostExponent, "needs a moderate exponent");
  if (!is_whole || known->number < 0) FloatInput(s);
  if (known->number == -0.5)
    return {s.Call("Reciprocal", {s.Call("Sqrt", {base})})};
  if (is_whole && known->number < 0) base = s.Call("Reciprocal", {base});
  if (is_whole) return {WholePower(s, base, static_cast<int64_t>(size))};
  if (size == 0.5) return {s.Call("Sqrt", {base})};
  // A negative base gives NaN either way.
  return {
      s.Call("Exp", {s.Call("Mul", {s.Call("Log", {base}), known->number})})};
}

Values DivisionByConstant(Decomposer& s) {
  FloatInput(s);
  if (!ViewConstant(*s.input(1))) return {};
  return {s.Call("Mul", {s[0], s.Call("Div", {1.0, s[1]})})};
}

// Div rounds towards 0, which leaves a remainder with the dividend's sign.
Values Remainder(Decomposer& s) {
  Require(IsInteger(ElementOf(s[0])), "needs integers");
  Value* rest =
      s.Call("Sub", {s[0], s.Call("Mul", {s.Call("Div", {s[0], s[1]}), s[1]})});
  if (s.Flag("fmod") || !IsSignedInteger(ElementOf(s[0]))) return {rest};
  Value* is_off = s.Call(
      "Less",
      {s.Call("Mul", {s.Call("Sign", {rest}), s.Call("Sign", {s[1]})}), 0.0});
  return {s.Call("Where", {is_off, s.Call("Add", {rest, s[1]}), rest})};
}

Values CastLike(Decomposer& s) {
  const std::optional<CastView> cast = ViewCast(s.node());
  if (!cast) return {};
  Attributes attributes = s.node().attributes();
  attributes.Set("to", cast->to);
  return {s.Call("Cast", {cast->input}, std::move(attributes))};
}

}  // namespace

Table ArithmeticRows() {
  using S = Decomposer&;
  return {
      {Op("Abs"),
       [](S s) -> Values { return {s.Call("Max", {s[0], Negated(s, s[0])})}; }},
      {Op("Abs"), AbsByRelus},
      {Op("CastLike"), CastLike},
      {Op("Ceil"), [](S s) { return Mirrored(s, "Floor"); }},
      {Op("Div"), DivisionByConstant},
      {Op("Floor"), [](S s) { return Mirrored(s, "Ceil"); }},
      {Op("Max"), [](S s) { return TwoAtATime(s, "Max"); }},
      {Op("Max"), [](S s) { return ByRelu(s, true); }},
      {Op("Max"), [](S s) { return ByClip(s, true); }},
      {Op("Max"), [](S s) { return ByChoice(s, "Less"); }},
      {Op("Max"), [](S s) { return Mirrored(s, "Min"); }},
      {Op("Mean"), MeanOfOperands},
      {Op("Min"), [](S s) { return TwoAtATime(s, "Min"); }},
      {Op("Min"), [](S s) { return ByRelu(s, false); }},
      {Op("Min"), [](S s) { return ByClip(s, false); }},
      {Op("Min"), [](S s) { return ByChoice(s, "Greater"); }},
      {Op("Min"), [](S s) { return Mirrored(s, "Max"); }},
      {Op("Mod"), Remainder},
      {Op("Neg"), [](S s) -> Values { return {s.Call("Mul", {s[0], -1.0})}; }},
      {Op("Neg"), [](S s) -> Values { return {s.Call("Sub", {0.0, s[0]})}; }},
      {Op("Pow"), PowerOfConstant},
      {Op("Reciprocal"),
       [](S s) -> Values { return {s.Call("Div", {1.0, s[0]})}; }},
      {Op("Reciprocal"),
       [](S s) -> Values { return {s.Call("Pow", {s[0], -1.0})}; }},
      {Op("Sign"), Sign},
      {Op("Sqrt"), [](S s) -> Values { return {s.Call("Pow", {s[0], 0.5})}; }},
      {Op("Sub"),
       [](S s) -> Values { return {s.Call("Add", {s[0], Negated(s, s[1])})}; }},
      {Op("Sum"), [](S s) { return TwoAtATime(s, "Add"); }},
  };
}

}  // namespace graphir::legalize
