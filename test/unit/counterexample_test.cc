// Plausible mistakes, each of which shows only on inputs of one kind, and right
// rewrites that look like mistakes on such inputs.

#include "graphir/pass/counterexample.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/eval/compare.h"
#include "graphir/pattern/rule_file.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// The body must compute %y.
std::string SiteText(std::string_view inputs, std::string_view body) {
  return absl::StrCat("opset 20 graph g(", inputs, ") {", body, " return %y }");
}

PassReport TryRule(std::string_view rule, const std::string& graph,
                   const PipelineOptions& options = {}) {
  Module module = ParseOrFail(graph);
  return RunPass(
      ApplyRules(ValueOrFail(ParseRules(absl::StrCat("rules 1 rule r", rule)))),
      module, options);
}

TEST_CASE("a mistake is stopped, with the least input that shows it") {
  const auto [rule, inputs, body,
              counterexample] = GENERATE(table<const char*, const char*,
                                               const char*, const char*>({
      {"(x) { match Clip(x, 0, 6) replace Relu(x) }", "%x: f32[4, 64]",
       "%y = Clip(%x, 0.0, 6.0)", "x = 7 gives 6 against 7"},
      {"(x) { match Clip(x, 0, 6) replace Relu(x) }", "%x: f16[]",
       "%y = Clip(%x, 0.0, 6.0)", "x = 7 gives 6 against 7"},
      // Only the constant itself shows it.
      {"(x, k: scalar) { match Less(x, k) replace LessOrEqual(x, k) }",
       "%x: f32[]", "%y = Less(%x, 0.1)", "x = 0.1 gives false against true"},
      {"(x) { match ThresholdedRelu(x) {alpha = 0.7} replace "
       "Where(GreaterOrEqual(x, 0.7), x, x * 0) }",
       "%x: f32[3]", "%y = ThresholdedRelu(%x) {alpha = 0.7}",
       "x = 0.7 gives 0 against 0.7"},
      // Only a number between the two thresholds shows it.
      {"(x) { match ThresholdedRelu(x) {alpha = 1.5} replace "
       "Where(Greater(x, 1.501), x, x * 0) }",
       "%x: f32[3]", "%y = ThresholdedRelu(%x) {alpha = 1.5}",
       "x = 1.5005 gives 1.5005 against 0"},
      {"(a, b) { match Greater(a, b) replace GreaterOrEqual(a, b) }",
       "%a: f32[], %b: f32[]", "%y = Greater(%a, %b)",
       "gives false against true"},
      {"(x) { match Floor(x + 0.5) replace Round(x) }", "%x: f32[8]",
       "%a = Add(%x, 0.5) %y = Floor(%a)", "x = 0.5 gives 1 against 0"},
      {"(x, e: scalar) { match Abs(x) + e replace Abs(x) }", "%x: f32[8]",
       "%a = Abs(%x) %y = Add(%a, 1e-10)", "x = 0 gives 1e-10 against 0"},
      {"(x) { match Abs(x) replace x }", "%x: i8[2]", "%y = Abs(%x)",
       "x = -1 gives 1 against -1"},
      {"(x) { match Cast(Cast(x) {to = 6}) {to = 7} replace x }", "%x: i64[8]",
       "%a = Cast(%x) {to = 6} %y = Cast(%a) {to = 7}", " against "},
      {"(x) { match Cast(Cast(x) {to = 11}) {to = 7} replace x }", "%x: i64[8]",
       "%a = Cast(%x) {to = 11} %y = Cast(%a) {to = 7}", " against "},
      {"(x) { match ArgMax(Cast(x) {to = 10}) replace ArgMax(x) }",
       "%x: f32[50]", "%a = Cast(%x) {to = 10} %y = ArgMax(%a)", " against "},
      {"(a, b) { match Equal(a, b) replace "
       "Equal(Cast(a) {to = 1}, Cast(b) {to = 1}) }",
       "%a: f64[8], %b: f64[8]", "%y = Equal(%a, %b)",
       "gives false against true"},
      {"(x) { match Min(x, 1e15) replace x }", "%x: f32[8]",
       "%y = Min(%x, 1e15)", "gives 1e+15 against "},
      // Right for all but eight bytes.
      {"(x) { match Cast(x) {to = 6} / 10 replace "
       "Cast(x) {to = 6} * 103 / 1024 }",
       "%x: u8[4]", "%a = Cast(%x) {to = 6} %y = Div(%a, i32[] {10})",
       " against "},
      {"(t, i) { match Gather(t, i) replace Gather(t, Abs(i)) }",
       "%t: f32[9], %i: i64[4]", "%y = Gather(%t, %i)", "i = -"},
      {"(x) { match Where(IsInf(x), 0, x) replace x }", "%x: f32[]",
       "%t = IsInf(%x) %y = Where(%t, f32[] {0}, %x)", "inf gives 0 against "},
      {"(x) { match Slice(x, i64[1] {0}, i64[1] {500}) replace x }",
       "%x: f32[n]", "%y = Slice(%x, i64[1] {0}, i64[1] {500})",
       "x = f32[501] of 0 gives f32[500] against f32[501]"},
      {"(x) { match Flatten(x) replace Reshape(x, i64[2] {0, -1}) }",
       "%x: f32[n, 2, 4]", "%y = Flatten(%x)",
       "x = f32[0, 2, 4] gives an error"},
      {"(a, b) { match a + b * 0 replace a }", "%a: f32[n], %b: f32[m]",
       "%z = Mul(%b, 0.0) %y = Add(%a, %z)", "against f32[1]"},
      {"(a, b) { match Not(And(a, b)) replace Not(b) }",
       "%a: bool[], %b: bool[]", "%c = And(%a, %b) %y = Not(%c)",
       "a = false, b = true gives true against false"},
      // At small sizes the result is empty.
      {"(x, s, e) { match Clip(Slice(x, s, e), 0, 6) replace Relu(Slice(x, s, "
       "e)) }",
       "%x: f32[n]",
       "%s = Slice(%x, i64[1] {20}, i64[1] {30}) %y = Clip(%s, 0.0, 6.0)",
       "x = f32[21] of 7 gives 6 against 7"},
      {"(x, a, b) { match Greater(x - a, b) replace GreaterOrEqual(x - a, b) }",
       "%x: f32[8]", "%d = Sub(%x, 10.0) %y = Greater(%d, 27.0)",
       "x = 37 gives false against true"},
      {"(x) { match Round(x * 255) replace Floor(x * 255 + 0.5) }",
       "%x: f32[8]", "%m = Mul(%x, 255.0) %y = Round(%m)", " against "},
      {"(t, i, n) { match Gather(t, Min(i, n)) replace Gather(t, i) }",
       "%t: f32[8], %i: i64[3]", "%m = Min(%i, 7) %y = Gather(%t, %m)",
       "i = 8, t = 0 gives an error"},
      {"(a, b) { match Less(a, b) replace Less(Cast(a) {to = 1}, Cast(b) {to = "
       "1}) }",
       "%a: i64[8], %b: i64[8]", "%y = Less(%a, %b)",
       "gives true against false"},
      {"(x) { match Abs(Size(x)) replace Cast(Cast(Size(x)) {to = 2}) {to = 7} "
       "}",
       "%x: f32[n]", "%s = Size(%x) %y = Abs(%s)",
       "x = f32[256] of 0 gives 256 against 0"},
      {"(x) { match Sqrt(x) replace Cast(Pow(Cast(x) {to = 1}, 0.5)) {to = 11} "
       "}",
       "%x: f64[8]", "%y = Sqrt(%x)", "by overflow or lost precision"},
      // The site is tried small, but not so small as to hide the band.
      {"(x) { match Trilu(x, i64[] {-100}) replace x }", "%x: f32[300, 300]",
       "%y = Trilu(%x, i64[] {-100})", "x = 1 gives 0 against 1"},
      {"(x) { match Abs(x) replace Sqrt(x * x) }", "%x: f16[8]", "%y = Abs(%x)",
       "against inf, by overflow or lost precision"},
      {"(x) { match Relu(x) replace Relu(x + 1000) - 1000 + Relu(-x - 1000) + "
       "Relu(-x) }",
       "%x: f32[8]", "%y = Relu(%x)", "by overflow or lost precision"},
      // Rounding is the purpose of these two.
      {"(x) { match Cast(Cast(x) {to = 10}) {to = 1} replace x }", "%x: f32[8]",
       "%h = Cast(%x) {to = 10} %y = Cast(%h) {to = 1}", " against "},
      {"(x, c: scalar) { match Relu(x + c) - c replace Max(x, -c) }",
       "%x: f32[8]",
       "%a = Add(%x, 8388608.0) %r = Relu(%a) %y = Sub(%r, 8388608.0)",
       " against "},
      // The mask must not widen the tolerance.
      {"(c, x, f) { match Where(c, x, f) replace Where(c, x * 1.01, f) }",
       "%x: f32[8]",
       "%y = Where(bool[8] {true, false, false, false, false, false, false, "
       "false}, %x, f32[] {-1e9})",
       "x = 1 gives 1 against 1.01"},
      {"(s, m) { match Softmax(s + m) replace Softmax(s + m * Sign(Abs(m) + 1) "
       "+ (m - m)) }",
       "%s: f32[2, 4], %m: f32[2, 4]", "%a = Add(%s, %m) %y = Softmax(%a)",
       "against nan"},
  }));
  CAPTURE(rule, inputs);
  const PassReport report = TryRule(rule, SiteText(inputs, body));
  CHECK_FALSE(report.changed);
  REQUIRE(report.checks.failed == 1);
  CHECK_THAT(report.refusals[0].reason, ContainsSubstring("of rule r at") &&
                                            ContainsSubstring(counterexample));
}

TEST_CASE("a right rewrite passes at every seed") {
  const auto [rule, inputs,
              body] = GENERATE(table<const char*, const char*, const char*>({
      // The result may be defined where the source was not.
      {"(x) { match Log(Softmax(x)) replace LogSoftmax(x) }", "%x: f32[n, 8]",
       "%s = Softmax(%x) %y = Log(%s)"},
      {"(x) { match Log(1 + Exp(x)) replace Softplus(x) }", "%x: f16[n, 8]",
       "%e = Exp(%x) %a = Add(%e, 1) %y = Log(%a)"},
      {"(a, b) { match Exp(a) / Exp(b) replace Exp(a - b) }",
       "%a: f32[8], %b: f32[8]", "%p = Exp(%a) %q = Exp(%b) %y = Div(%p, %q)"},
      {"(x) { match Sqrt(x) * Sqrt(x) replace x }", "%x: f32[8]",
       "%r = Sqrt(%x) %y = Mul(%r, %r)"},
      // These lose digits only of results near 0.
      {"(x) { match Tanh(x) replace 2 * Sigmoid(2 * x) - 1 }", "%x: f32[64]",
       "%y = Tanh(%x)"},
      {"(x) { match Gelu(x) replace 0.5 * x * (1 + Erf(x / sqrt(2))) }",
       "%x: f32[64]", "%y = Gelu(%x)"},
      {"(x, a, b) { match MatMul(x, a) + MatMul(x, b) replace MatMul(x, a + b) "
       "}",
       "%x: f32[n, 32], %a: f32[32, 8], %b: f32[32, 8]",
       "%p = MatMul(%x, %a) %q = MatMul(%x, %b) %y = Add(%p, %q)"},
      {"(x) { match Floor(x / 3) replace -Ceil(x * (-1 / 3)) }", "%x: f32[64]",
       "%d = Div(%x, 3) %y = Floor(%d)"},
      // The sign of a zero is not covered.
      {"(x) { match Pow(x, -0.5) replace Exp(-0.5 * Log(x)) }", "%x: f32[8]",
       "%y = Pow(%x, -0.5)"},
      {"(x) { match Neg(Neg(x)) replace x }", "%x: i8[n]",
       "%n = Neg(%x) %y = Neg(%n)"},
  }));
  const uint64_t seed = GENERATE(0, 1, 2, 3);
  CAPTURE(rule, seed);
  const PassReport report =
      TryRule(rule, SiteText(inputs, body), {.seed = seed});
  INFO((report.refusals.empty() ? "" : report.refusals[0].reason));
  CHECK(report.checks.passed == 1);
}

TEST_CASE("NaN must stay NaN where a later node tests for it") {
  constexpr char kRule[] = "(x) { match Log(Sqrt(x)) replace Log(Abs(x)) / 2 }";
  constexpr char kRoot[] = "%r = Sqrt(%x) %l = Log(%r) ";
  const auto counts = [&](const char* rest) {
    return TryRule(kRule, SiteText("%x: f32[8]", absl::StrCat(kRoot, rest)))
        .checks;
  };
  CHECK(counts("%y = Neg(%l)").passed == 1);
  CHECK(counts("%n = Neg(%l) %y = IsNaN(%n)").failed == 1);
}

TEST_CASE("each tap of a wide window meets the image") {
  const std::string window =
      "ConstantOfShape(i64[4] {1, 1, 3, 39}) {value = f32[1] {1}}";
  const auto convolution = [&](const char* edit) {
    return ParseOrFail(
        SiteText("%x: f32[n, 1, h, w]",
                 absl::StrCat("%all = ", window, " %k = ", edit,
                              " %y = Conv(%x, %k) {pads = [1, 19, 1, 19]}")));
  };
  CHECK_FALSE(
      ValueOrFail(
          Compare(convolution("Identity(%all)"),
                  convolution(
                      "ScatterND(%all, i64[1, 4] {0, 0, 0, 38}, f32[1] {2})")))
          .equal());
}

TEST_CASE("a mistake that needs a large image is not lost in a cheaper form") {
  const auto filter = [](double corner) {
    std::vector<double> taps(size_t{8} * 8 * 3 * 39, 0.01);
    taps[38] = corner;
    return Tensor::FromDoubles(ElementType::kF32, {8, 8, 3, 39}, taps);
  };
  Module module = ParseOrFail(SiteText(
      "%x: f32[n, 8, 172, 264]",
      "%k = const f32[] {0} %y = Conv(%x, %k) {pads = [1, 19, 1, 19]}"));
  ValueNamed(module, "k").set_initializer(filter(0.01));
  const Pass slip = Pass::OnEachNode("slip", [&](Node& node,
                                                 PassContext& context) {
    Rewrite rewrite(context, node, "slip");
    rewrite.Replace(
        node.output(0),
        rewrite.Emit(node.op(), {node.input(0), rewrite.Constant(filter(1))},
                     node.attributes()));
    return rewrite.Commit();
  });
  CHECK(RunPass(slip, module).checks.failed == 1);
}

TEST_CASE("a site does not share the verdict of one with smaller weights") {
  const PassReport report = TryRule(
      "(x, w: constant, k: scalar) { match Tanh(k * MatMul(x, w)) replace "
      "Tanh(MatMul(x, k * w)) }",
      SiteText("%x: f16[n, 2]", R"(
        %a = MatMul(%x, f16[2, 3] {1, 2, 1, 2, 1, 2}) %b = Mul(%a, 4.0) %c = Tanh(%b)
        %d = MatMul(%x, f16[2, 3] {3e4, 2, 1, 2, 1, 2}) %e = Mul(%d, 4.0) %f = Tanh(%e)
        %y = Add(%c, %f))"));
  CHECK(report.checks.passed == 1);
  CHECK(report.checks.failed == 1);
}

TEST_CASE("a hook gets each counterexample once, and Compare replays it") {
  std::vector<std::string> seen;
  const auto replay = [&](const Counterexample& example) {
    const Comparison comparison =
        ValueOrFail(Compare(example.before, example.after, {example.inputs}));
    seen.push_back(absl::StrCat(example.rule, ": ", example.description, ": ",
                                comparison.outputs[0].mismatch));
    return absl::OkStatus();
  };
  constexpr char kRule[] = "(x) { match Clip(x, 0, 6) replace Relu(x) }";
  const std::string twice =
      SiteText("%x: f32[2]", "%c = Clip(%x, 0.0, 6.0) %y = Clip(%c, 0.0, 6.0)");
  const PassReport report =
      TryRule(kRule, twice, {.on_counterexample = replay});
  CHECK(seen == std::vector<std::string>{
                    "r: x = 7 gives 6 against 7: element 0 is 6 against 7"});
  REQUIRE(report.refusals.size() == 2);
  CHECK_THAT(report.refusals[1].reason, ContainsSubstring("%y: c = 7 gives"));

  Module module = ParseOrFail(twice);
  const auto fail = [](const Counterexample&) {
    return absl::UnavailableError("the disk is full");
  };
  CHECK_THAT(ErrorOf(Pipeline({.on_counterexample = fail})
                         .Add(ApplyRules(ValueOrFail(ParseRules(
                             absl::StrCat("rules 1 rule r", kRule)))))
                         .Run(module)),
             ContainsSubstring("the disk is full"));
}

TEST_CASE("a rewrite that cannot be checked is made only on request") {
  const std::string graph =
      SiteText("%x: f32[2, 2]", "%d = Det(%x) %y = Neg(%d)");
  constexpr char kRule[] = "(x) { match -Det(x) replace Det(x) }";
  const PassReport refused = TryRule(kRule, graph);
  CHECK_FALSE(refused.changed);
  REQUIRE(refused.refusals.size() == 1);
  CHECK_THAT(refused.refusals[0].reason,
             ContainsSubstring("could not be checked: Det"));
  CHECK(TryRule(kRule, graph, {.require_checked = false})
            .checks.num_unchecked() == 1);
  CHECK(TryRule("(x) { match -Det(x) allow unchecked replace Det(x) }", graph)
            .checks.num_unchecked() == 1);
  // The word is no keyword, and what can be checked still is.
  CHECK(TryRule("(allow) { match Abs(allow) allow unchecked replace allow }",
                SiteText("%x: f32[2]", "%y = Abs(%x)"))
            .checks.failed == 1);
}

TEST_CASE("a comparison finds sizes that fit") {
  const auto [inputs, body] = GENERATE(table<const char*, const char*>({
      // A patch embedding with positions, where even the channels are dynamic.
      {"%x: f32[b, c, h, w]",
       "%k = ConstantOfShape(i64[4] {2, 5, 16, 16}) {value = f32[1] {0.01}} "
       "%p = Conv(%x, %k) {strides = [16, 16]} %f = Reshape(%p, i64[3] {0, 2, "
       "-1}) "
       "%e = ConstantOfShape(i64[1] {196}) %y = Concat(%f, %f) {axis = 1} "
       "%s = Add(%f, %e)"},
      // The mask is as long as the past and the new tokens.
      {"%new: f32[b, s], %past: f32[b, p], %mask: f32[b, t]",
       "%all = Concat(%past, %new) {axis = 1} %y = Mul(%all, %mask)"},
      {"%x: f32[b, 4, h, w]",
       "%f = Flatten(%x) %w = ConstantOfShape(i64[2] {196, 2}) %y = MatMul(%f, "
       "%w)"},
      {"%x: f32[n], %shape: i64[2]", "%y = Reshape(%x, %shape)"},
      {"%x: f32[n, 3]", "%y = Reshape(%x, i64[2] {7, -1})"},
      {"%a: f32[?, ?], %b: f32[?, ?]", "%y = MatMul(%a, %b)"},
  }));
  CAPTURE(inputs);
  const Module module = ParseOrFail(SiteText(inputs, body));
  CHECK(ValueOrFail(Compare(module, module)).equal());
}

TEST_CASE("checking the model blames the rule") {
  Module module = ParseOrFail(
      SiteText("%x: f32[n]",
               "%a = Exp(%x) %b = Relu(%x) %c = Neg(%a) %y = Add(%b, %c)"));
  const Pass sneaky("sneaky", [](PassContext& context) -> Pass::Result {
    Node& node = *ValueNamed(context.module(), "b").producer();
    Rewrite rewrite(context, node, "same-relu");
    rewrite.Replace(node.output(0), rewrite.Emit(node.op(), {node.input(0)}));
    context.Count("other");
    GRAPHIR_RETURN_IF_ERROR(rewrite.Commit().status());
    ValueNamed(context.module(), "b").producer()->set_op(Op("Abs"));
    return true;
  });
  CHECK_THAT(
      ErrorOf(Pipeline({.check = Check::kModel}).Add(sneaky).Run(module)),
      ContainsSubstring("pass sneaky changed the model's results, by rule "
                        "same-relu\n") &&
          ContainsSubstring("counterexample: x = -1 gives"));
}

}  // namespace
}  // namespace graphir
