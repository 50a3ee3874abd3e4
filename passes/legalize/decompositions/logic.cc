// Comparisons, and operators on their results.

#include <cmath>

#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

Value* Not(Decomposer& s, Value* x) { return s.Call("Not", {x}); }

Values Swapped(Decomposer& s, std::string_view other) {
  return {s.Call(other, {s[1], s[0]})};
}

Values OrEqual(Decomposer& s, std::string_view strict) {
  return {s.Call(
      "Or", {s.Call(strict, {s[0], s[1]}), s.Call("Equal", {s[0], s[1]})})};
}

// NaN is neither.
Values NotOpposite(Decomposer& s, std::string_view opposite) {
  if (!IsInteger(ElementOf(s[0]))) return {};
  return {Not(s, s.Call(opposite, {s[0], s[1]}))};
}

Values ByDeMorgan(Decomposer& s, std::string_view other) {
  return {Not(s, s.Call(other, {Not(s, s[0]), Not(s, s[1])}))};
}

Values Xor(Decomposer& s) {
  return {s.Call("Or", {s.Call("And", {s[0], Not(s, s[1])}),
                        s.Call("And", {Not(s, s[0]), s[1]})})};
}

Values IsInf(Decomposer& s) {
  const bool negative = s.Int("detect_negative", 1) != 0;
  const bool positive = s.Int("detect_positive", 1) != 0;
  if (!negative && !positive) return {s.Call("Less", {s[0], s[0]})};
  Value* x = negative && positive ? s.Call("Abs", {s[0]}) : s[0];
  return {s.Call("Equal", {x, positive ? HUGE_VAL : -HUGE_VAL})};
}

// Not for floats, where 0 times an infinity is NaN. Integers that wrap round
// wrap back.
Values ChooseByArithmetic(Decomposer& s) {
  const ElementType element = ElementOf(s[1]);
  if (element == ElementType::kBool) {
    return {s.Call("Or", {s.Call("And", {s[0], s[1]}),
                          s.Call("And", {Not(s, s[0]), s[2]})})};
  }
  if (!IsInteger(element)) return {};
  return {s.Call("Add", {s[2], s.Call("Mul", {s.Cast(s[0], element),
                                              s.Call("Sub", {s[1], s[2]})})})};
}

Values CastOfBool(Decomposer& s) {
  const Value* y = s.node().output(0);
  if (ElementOf(s[0]) != ElementType::kBool) return {};
  return {s.Call("Where", {s[0], s.Like(y, 1), 0.0})};
}

}  // namespace

Table LogicRows() {
  using S = Decomposer&;
  return {
      {Op("And"), [](S s) { return ByDeMorgan(s, "Or"); }},
      {Op("Cast"), CastOfBool},
      {Op("Greater"), [](S s) { return Swapped(s, "Less"); }},
      {Op("GreaterOrEqual"), [](S s) { return Swapped(s, "LessOrEqual"); }},
      {Op("GreaterOrEqual"), [](S s) { return NotOpposite(s, "Less"); }},
      {Op("GreaterOrEqual"), [](S s) { return OrEqual(s, "Greater"); }},
      {Op("IsInf"), IsInf},
      {Op("IsNaN"),
       [](S s) -> Values { return {Not(s, s.Call("Equal", {s[0], s[0]}))}; }},
      {Op("Less"), [](S s) { return Swapped(s, "Greater"); }},
      {Op("LessOrEqual"), [](S s) { return Swapped(s, "GreaterOrEqual"); }},
      {Op("LessOrEqual"), [](S s) { return NotOpposite(s, "Greater"); }},
      {Op("LessOrEqual"), [](S s) { return OrEqual(s, "Less"); }},
      {Op("Or"), [](S s) { return ByDeMorgan(s, "And"); }},
      {Op("Where"), ChooseByArithmetic},
      {Op("Xor"), Xor},
  };
}

}  // namespace graphir::legalize
