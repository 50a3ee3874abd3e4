// Functions of one operand that Circle lacks. No formula overflows where the
// function does not, save in the last octave of cosh and sinh.

#include <utility>

#include "graphir/pattern/pattern.h"
#include "passes/to_circle/decompose.h"

namespace graphir::to_circle {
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

Pattern Cosh(const Pattern& x) { return 0.5 * (Exp(x) + Exp(-x)); }

Pattern Softplus(const Pattern& x) {
  return Apply("Relu", x) + Log(1 + Exp(-Abs(x)));
}

// log(a + sqrt(a² + 1)), with the root's square kept in range.
Pattern Asinh(const Pattern& x) {
  const Pattern size = Abs(x);
  const Pattern unit = size + 1;
  const Pattern near = size / unit;
  const Pattern far = 1 / unit;
  return Apply("Sign", x) * Log(size + unit * Sqrt(near * near + far * far));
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

using X = const Pattern&;
constexpr std::pair<std::string_view, Formula> kFormulas[] = {
    {"Acos", [](X x) { return 2 * Atan(Sqrt((1 - x) / (1 + x))); }},
    {"Acosh", [](X x) { return Log(x + Sqrt(x - 1) * Sqrt(x + 1)); }},
    {"Asin", [](X x) { return Atan(x / Sqrt((1 - x) * (1 + x))); }},
    {"Asinh", Asinh},
    {"Atanh", [](X x) { return 0.5 * (Log(1 + x) - Log(1 - x)); }},
    {"Cosh", Cosh},
    {"Erf", FittedErf},
    {"Mish", [](X x) { return x * Tanh(Softplus(x)); }},
    {"Sinh", [](X x) { return Tanh(x) * Cosh(x); }},
    {"Softplus", Softplus},
    {"Softsign", [](X x) { return x / (1 + Abs(x)); }},
    {"Tan", [](X x) { return Apply("Sin", x) / Apply("Cos", x); }},
};

}  // namespace

std::vector<Rule> FormulaRules() {
  const Pattern x = Input("x", IsOneOf({ElementType::kF32}));
  std::vector<Rule> rules;
  for (const auto& [name, formula] : kFormulas) {
    rules.push_back(
        Rule(std::string(name)).Match(Apply(name, x)).Replace(formula(x)));
  }
  // Exporters part it below opset 14, and Circle has it whole.
  rules.push_back(Rule("HardSwish")
                      .Match(x * Apply("HardSigmoid", x).With("alpha", 1.0 / 6))
                      .Replace(Apply("HardSwish", x)));
  return rules;
}

std::vector<Op> OperatorsWithFormulas() {
  std::vector<Op> all;
  for (const auto& [name, formula] : kFormulas) all.emplace_back(name);
  return all;
}

}  // namespace graphir::to_circle
