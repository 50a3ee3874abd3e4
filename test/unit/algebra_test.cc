// Matching modulo associativity and commutativity.

#include <algorithm>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/pattern/rule.h"
#include "test/unit/operands.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

const Pattern a = Input("a");

std::string OfVectors(std::string_view body, std::string_view type = "f32") {
  return absl::StrCat("graph g(%x: ", type, "[4], %a: ", type,
                      "[4], %b: ", type, "[4]) {", body, " return %y }");
}

bool Matches(const Pattern& pattern, std::string_view body,
             std::string_view type = "f32") {
  const Explanation explanation = Explain(Rule("r").Match(pattern).Replace(x),
                                          ParseOrFail(OfVectors(body, type)));
  return !explanation.matches.empty() &&
         explanation.matches.back().ends_with("%y");
}

Pass ToTanh(const Pattern& pattern) {
  return ApplyRules({Rule("r").Match(pattern).Replace(Tanh(x))});
}

TEST_CASE("every order and grouping of a sum or product matches") {
  const std::string op = GENERATE("Add", "Mul");
  const Pattern pattern = op == "Add" ? Erf(x) + Sqrt(x) + x + Sigmoid(a) + 3
                                      : Erf(x) * Sqrt(x) * x * Sigmoid(a) * 3;
  std::mt19937 random(11);
  for (int trial = 0; trial < 60; ++trial) {
    std::string body = "%e = Erf(%x) %r = Sqrt(%x) %s = Sigmoid(%a)";
    const bool right = trial % 4 != 0;
    std::vector<std::string> items = {"%e", "%r", right ? "%x" : "%b", "%s",
                                      "3"};
    while (items.size() > 1) {
      std::shuffle(items.begin(), items.end(), random);
      const std::string result =
          items.size() == 2 ? "%y" : absl::StrCat("%t", items.size());
      absl::StrAppend(&body, " ", result, " = ", op, "(", items[0], ", ",
                      items.back(), ")");
      items.pop_back();
      items[0] = result;
    }
    CAPTURE(body);
    CHECK(Matches(pattern, body) == right);
  }
}

TEST_CASE("division, powers and signs are products") {
  CHECK(Matches(Erf(x * 0.25), "%s = Div(%x, 4) %y = Erf(%s)"));
  CHECK(Matches(x / Sqrt(a),
                "%r = Sqrt(%a) %i = Reciprocal(%r) %y = Mul(%i, %x)"));
  CHECK(Matches(x / (a * a), "%p = Pow(%a, -2) %y = Mul(%x, %p)"));
  CHECK(Matches(Erf(Pow(x, 3)),
                "%s = Mul(%x, %x) %c = Mul(%x, %s) %y = Erf(%c)"));
  CHECK(
      Matches(Erf(4 * x * x), "%d = Mul(%x, -2) %s = Pow(%d, 2) %y = Erf(%s)"));
  CHECK(Matches(Erf(x) - a, "%e = Erf(%x) %n = Neg(%a) %y = Add(%n, %e)"));
  CHECK_FALSE(Matches(x / Sqrt(a), "%r = Sqrt(%a) %y = Div(%r, %x)"));
  CHECK_FALSE(Matches(Erf(x) - a, "%e = Erf(%x) %y = Sub(%a, %e)"));
  CHECK_FALSE(Matches(Erf(x * x), "%p = Pow(%x, 2.0001) %y = Erf(%p)"));
  CHECK_FALSE(
      Matches(Erf(x * x), "%n = Neg(%x) %p = Mul(%n, %x) %y = Erf(%p)"));
}

TEST_CASE("a common scalar moves in and out of a sum") {
  CHECK(
      Matches(Sqrt(0.5 * (1 + Erf(x))),
              "%e = Erf(%x) %h = Div(%e, 2) %s = Add(0.5, %h) %y = Sqrt(%s)"));
  CHECK(Matches(Sqrt(x + 2 * Erf(x) + 2),
                "%e = Erf(%x) %s = Add(%e, 1) %d = Mul(2, %s) %t = Add(%d, %x) "
                "%y = Sqrt(%t)"));
  CHECK_FALSE(
      Matches(Sqrt(0.5 * (1 + Erf(x))),
              "%e = Erf(%x) %h = Div(%e, 2) %s = Add(1, %h) %y = Sqrt(%s)"));
}

TEST_CASE("a name may stand for a whole product") {
  CheckMechanics(
      ToTanh(x * Erf(2 * x)),
      OfVectors(
          "%p = Mul(%a, 3) %s = Mul(%p, 2) %e = Erf(%s) %y = Mul(%e, %p)"),
      OfVectors("%p = Mul(%a, 3) %y = Tanh(%p)"));
}

TEST_CASE("leftover operands are applied to the replacement") {
  CheckMechanics(ToTanh(0.5 * x * Erf(x)),
                 OfVectors("%e = Erf(%x) %p = Mul(%x, 3) %q = Div(%p, %a) %r = "
                           "Mul(%q, 0.5) %y = Mul(%r, %e)"),
                 OfVectors("%0 = Tanh(%x) %1 = Mul(%0, 3) %y = Div(%1, %a)"));
  CheckMechanics(
      ToTanh(Erf(x) + Sqrt(x)),
      OfVectors("%e = Erf(%x) %r = Sqrt(%x) %p = Sub(%e, %a) %y = Add(%p, %r)"),
      OfVectors("%0 = Tanh(%x) %y = Sub(%0, %a)"));
  CheckNoRewrite(
      ToTanh(Erf(x) + Sqrt(x)),
      OfVectors("%e = Erf(%x) %r = Sqrt(%x) %p = Add(%e, %a) %d = Mul(%p, 2) "
                "%q = Mul(%r, 2) %y = Add(%d, %q)"));
  // Only the outermost product may have them.
  CHECK_FALSE(
      Matches(Sqrt(x * Erf(x)),
              "%e = Erf(%x) %p = Mul(%x, %a) %q = Mul(%p, %e) %y = Sqrt(%q)"));
}

TEST_CASE("a real number matches as far as its type can hold it") {
  const Pattern pattern = Erf(x / std::numbers::sqrt2);
  CHECK(Matches(pattern, "%s = Div(%x, 1.4142) %y = Erf(%s)"));
  CHECK_FALSE(Matches(pattern, "%s = Div(%x, 1.414) %y = Erf(%s)"));
  CHECK(Matches(pattern, "%s = Div(%x, 1.414) %y = Erf(%s)", "f16"));
  CHECK_FALSE(Matches(pattern, "%s = Div(%x, 1.417) %y = Erf(%s)", "f16"));
  CHECK(Matches(pattern, "%s = Mul(%x, 0.707) %y = Erf(%s)", "bf16"));
  CHECK_FALSE(Matches(pattern, "%s = Mul(%x, 0.72) %y = Erf(%s)", "bf16"));
}

TEST_CASE("an identity matches exactly") {
  CHECK(Matches(x + 0, "%y = Add(0, %x)"));
  CHECK(Matches(x * 1, "%y = Div(%x, 1)"));
  CHECK_FALSE(Matches(x + 0, "%y = Add(%x, 1e-10)"));
  CHECK_FALSE(Matches(x + 0, "%y = Sub(0, %x)"));
  CHECK_FALSE(Matches(x * 1, "%y = Mul(%x, 1.00001)"));
  CHECK_FALSE(Matches(x * 1, "%y = Mul(%x, %a)"));
  CHECK_FALSE(Matches(x + 10000, "%y = Add(%x, 10001)"));
  CHECK_FALSE(Matches(x + 0, "%p = Add(%x, 1e20) %y = Sub(%p, 1e20)"));
}

TEST_CASE("a constant that vanishes must not have raised the rank") {
  CHECK(Matches(x * 1, "%y = Mul(%x, f32[1] {1})"));
  CHECK_FALSE(Matches(x * 1, "%y = Mul(%x, f32[1, 1] {1})"));
  CHECK_FALSE(Matches(x + 0, "%y = Add(%x, f32[1, 1] {0})"));
  CHECK(Matches(x + 0, "%y = Add(%x, f32[4] {0, 0, 0, 0})"));
  CHECK_FALSE(Matches(x + 0, "%y = Add(%x, f32[4] {0, 0, 0, 1})"));
  CHECK_FALSE(Matches(x + 0, "%y = Add(%x, f32[2, 1] {0, 0})"));
  CHECK_FALSE(Matches(x * x, "%y = Pow(%x, f32[1, 1] {2})"));
  CHECK_FALSE(Matches(Call(Op("Max"), {x, 0}), "%y = Max(%x, f32[1, 1] {0})"));
}

TEST_CASE("integers commute, but are not regrouped") {
  CHECK(Matches(x * 3, "%y = Mul(3, %x)", "i32"));
  CHECK_FALSE(Matches(x * 1, "%p = Div(%x, 2) %y = Mul(%p, 2)", "i32"));
  CHECK_FALSE(Matches(x - 3, "%y = Sub(3, %x)", "i32"));
  CHECK_FALSE(Matches(x * 100001, "%y = Mul(%x, 100002)", "i32"));
}

TEST_CASE("a Scalar takes the whole coefficient") {
  const Pass pass =
      ApplyRules({Rule("r")
                      .Match(x * Sigmoid(Scalar("k") * x))
                      .Replace(Swish(x).With("alpha", Captured{"k"}))});
  const PipelineOptions options{.target = OnnxRuntimeTarget()};
  CheckMechanics(
      pass,
      OfVectors(
          "%p = Div(%x, 4) %q = Mul(%p, 3) %s = Sigmoid(%q) %y = Mul(%x, %s)"),
      OfVectors("%y = com.microsoft.QuickGelu(%x) {alpha = 0.75}")
          .insert(0, "opset 20 "),
      options);
  CheckMechanics(pass, OfVectors("%s = Sigmoid(%x) %y = Mul(%x, %s)"),
                 OfVectors("%y = com.microsoft.QuickGelu(%x) {alpha = 1.0}")
                     .insert(0, "opset 20 "),
                 options);
}

TEST_CASE("a match at the end of a long chain opens only a few nodes") {
  std::string body = "%0 = Erf(%x)";
  for (int i = 0; i < 300; ++i)
    absl::StrAppend(&body, " %", i + 1, " = Mul(%", i, ", %", i, ")");
  CHECK_FALSE(
      Matches(x * a * Erf(Input("c")) * Sqrt(x), body + " %y = Mul(%300, %x)"));
}

}  // namespace
}  // namespace graphir
