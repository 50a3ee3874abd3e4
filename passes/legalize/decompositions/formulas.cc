// Functions of one operand as formulas. In float32 each formula keeps its
// relative accuracy near 0, and overflows only where the function does.

#include <numbers>
#include <utility>

#include "graphir/pattern/pattern.h"
#include "graphir/pattern/rule.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)
using Formula = Pattern (*)(const Pattern&);

Pattern Apply(std::string_view op, const Pattern& x) {
  return Call(Op(op), {x});
}

Pattern Abs(const Pattern& x) { return Apply("Abs", x); }
Pattern Atan(const Pattern& x) { return Apply("Atan", x); }
Pattern Exp(const Pattern& x) { return Apply("Exp", x); }
Pattern Log(const Pattern& x) { return Apply("Log", x); }

Pattern AtMost(const Pattern& x, double most) {
  return Call(Op("Min"), {x, most});
}

// A logarithm near 1 is off by a rounding of 1, which may be all of a small
// result. Given what the tanh of `rough` should be, this restores those digits.
Pattern Refined(const Pattern& rough, const Pattern& its_tanh) {
  return (rough - Tanh(rough)) + its_tanh;
}

// The power is taken of |x| - 2, so that it overflows later than the result.
Pattern Cosh(const Pattern& x) {
  const Pattern half =
      (std::numbers::e * std::numbers::e / 2) * Exp(Abs(x) - 2);
  return half + 0.25 / half;
}

Pattern Softplus(const Pattern& x) {
  const Pattern tail = Exp(-Abs(x));
  return Apply("Relu", x) + 2 * Refined(0.5 * Log(1 + tail), tail / (2 + tail));
}

Pattern Atanh(const Pattern& x) {
  return Refined(0.5 * (Log(1 + x) - Log(1 - x)), x);
}

// tanh(log(1 + e)) is n / (n + 2), where n is e (e + 2). From x = 20 on it
// is 1.
Pattern Mish(const Pattern& x) {
  const Pattern power = Exp(AtMost(x, 20));
  const Pattern n = power * (power + 2);
  return x * (n / (n + 2));
}

// Beyond this bound, asinh and acosh grow as the logarithm does. The square of
// the bound still fits a float.
constexpr double kLogarithmic = 0x1p32;

Pattern GrowthBeyond(const Pattern& x) {
  return Log(Call(Op("Max"), {x, kLogarithmic}) / kLogarithmic);
}

Pattern Asinh(const Pattern& x) {
  const Pattern size = Abs(x);
  const Pattern near = AtMost(size, kLogarithmic);
  const Pattern root = Sqrt(near * near + 1);
  return Apply("Sign", x) *
         (Refined(Log(near + root), near / root) + GrowthBeyond(size));
}

Pattern Acosh(const Pattern& x) {
  const Pattern near = AtMost(x, kLogarithmic);
  const Pattern root = Sqrt((near - 1) * (near + 1));
  return Refined(Log(near + root), root / near) + GrowthBeyond(x);
}

// For an Erf that is no part of a GELU. The polynomial is a minimax fit to
// atanh(erf(x)) on [0, 4], which leaves a relative error below 1e-7 in erf.
// From 4 on, erf is 1 in float32.
Pattern FittedErf(const Pattern& x) {
  constexpr double kReach = 4;
  constexpr double kHighest = 1.41892922e-07;
  constexpr double kLower[] = {-5.66901399e-06, 8.7639782e-05, -0.000619789343,
                               -0.00019182719,  0.102769055,   1.12837927};
  const Pattern near = Call(Op("Clip"), {x, -kReach, kReach});
  const Pattern square = near * near;
  Pattern sum = kHighest;
  for (const double coefficient : kLower) sum = sum * square + coefficient;
  return Tanh(near * sum);
}

// Halving the angle twice brings it below π / 8, where the series is short.
Pattern SeriesAtan(const Pattern& x) {
  constexpr int kLastPower = 15;
  Pattern z = Call(Op("Clip"), {x, -kLogarithmic, kLogarithmic});
  for (int i = 0; i < 2; ++i) z = z / (1 + Sqrt(1 + z * z));
  const Pattern square = z * z;
  Pattern sum = 4.0 / kLastPower;
  for (int power = kLastPower - 2; power > 0; power -= 2)
    sum = 4.0 / power - square * sum;
  return z * sum;
}

using X = const Pattern&;
constexpr std::pair<std::string_view, Formula> kFormulas[] = {
    {"Acos", [](X x) { return 2 * Atan(Sqrt((1 - x) / (1 + x))); }},
    {"Acosh", Acosh},
    {"Asin", [](X x) { return Atan(x / Sqrt((1 - x) * (1 + x))); }},
    {"Asinh", Asinh},
    {"Atan", SeriesAtan},
    {"Atanh", Atanh},
    {"Cosh", Cosh},
    {"Erf", FittedErf},
    {"Mish", Mish},
    {"Sinh", [](X x) { return Tanh(x) * Cosh(x); }},
    {"Softplus", Softplus},
    {"Softsign", [](X x) { return x / (1 + Abs(x)); }},
    {"Tan", [](X x) { return Apply("Sin", x) / Apply("Cos", x); }},
};

}  // namespace

Table FormulaRows() {
  const Pattern x = Input("x", IsOneOf({ElementType::kF32}));
  Table rows;
  for (const auto& [name, formula] : kFormulas) {
    rows.push_back(AsDecomposition(
        Rule(std::string(name)).Match(Apply(name, x)).Replace(formula(x))));
    rows.back().op = Op(name);
  }
  return rows;
}

}  // namespace graphir::legalize
