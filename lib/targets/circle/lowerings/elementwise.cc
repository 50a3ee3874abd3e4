// Arithmetic, comparisons, activations and casts.

#include <cmath>
#include <optional>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"
#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

Values AllInputs(const Writer& w, size_t count) {
  RequireWellFormed(w.node().inputs().size() == count);
  return w.inputs();
}

Translation Renamed(std::string_view builtin, size_t num_inputs) {
  return [=](Writer& w) {
    return Values{w.Map(builtin, AllInputs(w, num_inputs))};
  };
}

Translation Comparison(std::string_view builtin) {
  return [=](Writer& w) {
    const Values inputs = AllInputs(w, 2);
    return Values{w.Compare(builtin, inputs[0], inputs[1])};
  };
}

Value* Chain(const Writer& w, std::string_view builtin) {
  Value* result = w.input(0);
  for (size_t i = 1; i < w.node().inputs().size(); ++i)
    result = w.Map(builtin, {result, w.input(i)});
  return result;
}

Translation Variadic(std::string_view builtin) {
  return [=](Writer& w) { return Values{Chain(w, builtin)}; };
}

Values LowerMean(Writer& w) {
  Value* sum = Chain(w, "ADD");
  const auto count = static_cast<double>(w.node().inputs().size());
  return {w.Map("DIV", {sum, w.Number(sum, count)})};
}

Value* Abs(const Writer& w, Value* x) {
  return ElementOf(x) == kI64 ? w.Map("MAXIMUM", {x, w.Map("NEG", {x})})
                              : w.Map("ABS", {x});
}

// It has the sign of `a`, as in C.
Value* Remainder(const Writer& w, Value* a, Value* b) {
  Value* size = w.Map("FLOOR_MOD", {Abs(w, a), Abs(w, b)});
  return w.Map("SELECT_V2", {w.Compare("LESS", a, w.Number(a, 0)),
                             w.Map("NEG", {size}), size});
}

// No kernel divides i64. Without its remainder `a` is a multiple of `b`, and
// each quotient in f32 finds 22 more bits of the factor.
Value* LongQuotient(const Writer& w, Value* a, Value* b) {
  constexpr int kRounds = 3;
  Value* rest = w.Map("SUB", {a, Remainder(w, a, b)});
  Value* divisor = w.Cast(b, kF32);
  Value* quotient = nullptr;
  for (int round = 1; round <= kRounds; ++round) {
    Value* ratio = w.Map("DIV", {w.Cast(rest, kF32), divisor});
    Value* part = w.Cast(w.Map("ROUND", {ratio}), kI64);
    quotient = quotient ? w.Map("ADD", {quotient, part}) : part;
    if (round < kRounds) rest = w.Map("SUB", {rest, w.Map("MUL", {part, b})});
  }
  return quotient;
}

Values LowerDiv(Writer& w) {
  const Values inputs = AllInputs(w, 2);
  return {ElementOf(inputs[0]) == kI64 ? LongQuotient(w, inputs[0], inputs[1])
                                       : w.Map("DIV", inputs)};
}

Values LowerMod(Writer& w) {
  const Values inputs = AllInputs(w, 2);
  return {w.Flag("fmod") ? Remainder(w, inputs[0], inputs[1])
                         : w.Map("FLOOR_MOD", inputs)};
}

Values LowerPow(Writer& w) {
  constexpr double kMostFactors = 8;
  Value* base = w.input(0);
  Value* exponent = w.input(1);
  const std::optional<ScalarView> known = ViewScalar(*exponent);
  const double count = known && std::cmp_less_equal(known->rank, RankOf(base))
                           ? known->number
                           : 0;
  if (IsFloat(ElementOf(base)) && count != 2)
    return {w.Map("POW", {base, w.Cast(exponent, ElementOf(base))})};
  Require(count >= 1 && count <= kMostFactors && count == std::floor(count),
          "needs a float base, or an exponent that is a small whole number");
  Value* power = base;
  for (int i = 1; i < count; ++i) power = w.Map("MUL", {power, base});
  return {power};
}

Value* Clamp(const Writer& w, Value* x, Value* low, Value* high) {
  const auto is = [&](const Value* bound, double number) {
    const auto known = bound ? ViewScalar(*bound) : std::nullopt;
    return ElementOf(x) == kF32 && known && known->number == number;
  };
  if (is(low, 0) && !high) return w.Map("RELU", {x});
  if (is(low, 0) && is(high, 6)) return w.Map("RELU6", {x});
  if (is(low, -1) && is(high, 1)) return w.Map("RELU_N1_TO_1", {x});
  if (low) x = w.Map("MAXIMUM", {x, w.Reshape(low, {})});
  return high ? w.Map("MINIMUM", {x, w.Reshape(high, {})}) : x;
}

Values LowerClip(Writer& w) {
  return {Clamp(w, w.input(0), w.node().input(1), w.node().input(2))};
}

Values LowerRelu(Writer& w) {
  Value* x = w.input(0);
  return {IsInteger(ElementOf(x)) ? Clamp(w, x, w.Number(x, 0), nullptr)
                                  : w.Map("RELU", {x})};
}

Values LowerSign(Writer& w) {
  Value* x = w.input(0);
  if (ElementOf(x) != kI64) return {w.Map("SIGN", {x})};
  Value* one = w.Number(x, 1);
  return {Clamp(w, x, w.Number(x, -1), one)};
}

Values LowerElu(Writer& w) {
  Value* x = w.input(0);
  const float alpha = w.Float("alpha", 1);
  Value* plain = w.Map("ELU", {x});
  if (alpha == 1) return {plain};
  return {w.Map("LEAKY_RELU", {plain}, {{"alpha", alpha}})};
}

Values LowerLeakyRelu(Writer& w) {
  return {
      w.Map("LEAKY_RELU", {w.input(0)}, {{"alpha", w.Float("alpha", 0.01F)}})};
}

// ONNX Runtime lets the slope be the larger operand, and LiteRT does not.
Values LowerPRelu(Writer& w) {
  Values inputs = AllInputs(w, 2);
  if (inputs[0]->type().is_static() && inputs[1]->type().is_static()) {
    Ints sizes;
    for (const Dim dim :
         BroadcastDims(inputs[0]->type().dims(), inputs[1]->type().dims()))
      sizes.push_back(dim.size());
    inputs[0] = w.Broadcast(inputs[0], sizes);
  } else if (inputs[0]->type().rank()) {
    const std::vector<Dim> dims = DimsOf(inputs[0]);
    Require(BroadcastDims(dims, inputs[1]->type().dims()) == dims,
            "needs a slope that may be larger than its input");
  }
  return {w.Map("PRELU", std::move(inputs))};
}

Values LowerGelu(Writer& w) {
  const std::string form = w.String("approximate", "none");
  RequireWellFormed(form == "none" || form == "tanh");
  return {
      w.Map("GELU", {w.input(0)},
            form == "tanh" ? Attributes{{"approximate", 1}} : Attributes())};
}

Values LowerReciprocal(Writer& w) {
  return {w.Map("DIV", {w.Number(w.input(0), 1), w.input(0)})};
}

// ATAN2 does not broadcast.
Values LowerAtan(Writer& w) {
  Value* x = w.input(0);
  return {w.Map("ATAN2", {x, w.Broadcast(w.Number(x, 1), SizesOf(x))})};
}

Values LowerIsNan(Writer& w) {
  return {w.Compare("NOT_EQUAL", w.input(0), w.input(0))};
}

Values LowerIsInf(Writer& w) {
  Value* x = w.input(0);
  const bool negative = w.Int("detect_negative", 1) != 0;
  const bool positive = w.Int("detect_positive", 1) != 0;
  if (!negative && !positive) return {w.Compare("LESS", x, x)};
  Value* infinity = w.Number(x, positive ? HUGE_VAL : -HUGE_VAL);
  return {w.Compare("EQUAL", negative && positive ? Abs(w, x) : x, infinity)};
}

Values LowerCast(Writer& w) {
  // The last two matter only to 8-bit floats.
  for (const char* name : {"to", "saturate", "round_mode"}) w.Ignore(name);
  return {w.Cast(w.input(0), w.result_type().element_type())};
}

}  // namespace

Table ElementwiseRows() {
  Table rows = {
      {"Abs", [](Writer& w) { return Values{Abs(w, w.input(0))}; }},
      {"Atan", LowerAtan},
      {"Cast", LowerCast},
      {"CastLike", LowerCast},
      {"Clip", LowerClip},
      {"Div", LowerDiv},
      {"Elu", LowerElu},
      {"Gelu", LowerGelu},
      {"IsInf", LowerIsInf},
      {"IsNaN", LowerIsNan},
      {"LeakyRelu", LowerLeakyRelu},
      {"Max", Variadic("MAXIMUM")},
      {"Mean", LowerMean},
      {"Min", Variadic("MINIMUM")},
      {"Mod", LowerMod},
      {"PRelu", LowerPRelu},
      {"Pow", LowerPow},
      {"Reciprocal", LowerReciprocal},
      {"Relu", LowerRelu},
      {"Sign", LowerSign},
      {"Sum", Variadic("ADD")},
      {"Xor", Comparison("NOT_EQUAL")},
  };
  for (const Twin& twin : Twins()) {
    const bool compares =
        OpRegistry::Builtin().Find(Op(twin.standard))->Has(Trait::kCompares);
    rows.push_back(
        {twin.standard, compares ? Comparison(twin.builtin)
                                 : Renamed(twin.builtin, twin.num_inputs)});
  }
  return rows;
}

}  // namespace graphir::circle::lowering
