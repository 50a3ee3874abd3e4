#include "graphir/pattern/rule.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/text/parser.h"
#include "test/unit/operands.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

Pattern Unary(const char* name, const Pattern& input) {
  return Call(Op(name), {input});
}

std::string WithBody(std::string_view body, std::string_view results = "%y") {
  return absl::StrCat("graph g(%x: f32[4, 4], %w: f32[4, 4], %b: f32[4]) {",
                      body, " return ", results, "}");
}

std::string Miss(const Rule& rule, std::string_view body) {
  return Explain(rule, ParseOrFail(WithBody(body))).closest_miss();
}

TEST_CASE("attributes are matched with their defaults") {
  const Rule rule = Rule("r").Match(Unary("Elu", x)).Replace(Tanh(x));
  CheckMechanics(ApplyRules({rule}), WithBody("%y = Elu(%x) {alpha = 1.0}"),
                 WithBody("%y = Tanh(%x)"));
  CHECK(Miss(rule, "%y = Elu(%x) {alpha = 2.0}") ==
        "%y: expected the default for alpha, found 2.0");

  const Rule stated = rule.Match(Unary("Elu", x).With("alpha", 2.0));
  CheckMechanics(ApplyRules({stated}), WithBody("%y = Elu(%x) {alpha = 2.0}"),
                 WithBody("%y = Tanh(%x)"));
  CHECK(Miss(stated, "%y = Elu(%x)") == "%y: expected alpha = 2.0, found 1.0");

  CheckMechanics(
      ApplyRules({rule.Match(Unary("Elu", x).WithAnyOtherAttributes())}),
      WithBody("%y = Elu(%x) {alpha = 2.0}"), WithBody("%y = Tanh(%x)"));
}

TEST_CASE("a captured attribute carries over, and must agree with itself") {
  const auto softmax = [](const Pattern& p) {
    return Unary("Softmax", p).With("axis", Captured{"axis"});
  };
  const Rule log =
      Rule("r")
          .Match(Unary("Log", softmax(x)))
          .Replace(Unary("LogSoftmax", x).With("axis", Captured{"axis"}));
  CheckMechanics(ApplyRules({log}), WithBody("%s = Softmax(%x) %y = Log(%s)"),
                 WithBody("%y = LogSoftmax(%x) {axis = -1}"));
  CHECK(Miss(Rule("r").Match(softmax(softmax(x))).Replace(x),
             "%s = Softmax(%x) {axis = 0} %y = Softmax(%s) {axis = 1}") ==
        "%s: expected axis = 1, found 0");
}

TEST_CASE("an optional node binds its names only if it is there") {
  const Pattern bias = Input("bias", HasRank(1));
  const Pass pass = ApplyRules(
      {Rule("r")
           .Match(Unary("Relu", Optional(Call(Op("MatMul"), {x, w}) + bias)))
           .Replace(Unary("Relu", Call(Op("Gemm"), {x, w, bias})))});
  CheckMechanics(pass,
                 WithBody("%m = MatMul(%x, %w) %s = Add(%b, %m) %y = Relu(%s)"),
                 WithBody("%0 = Gemm(%x, %w, %b) %y = Relu(%0)"));
  CheckMechanics(pass, WithBody("%m = MatMul(%x, %w) %y = Relu(%m)"),
                 WithBody("%0 = Gemm(%x, %w) %y = Relu(%0)"));

  const Pass rebuild = ApplyRules({Rule("r")
                                       .Match(Erf(Optional(Sqrt(x) + bias)))
                                       .Replace(Optional(Tanh(x) + bias))});
  CheckMechanics(rebuild, WithBody("%r = Sqrt(%x) %y = Erf(%r)"),
                 WithBody("%y = Tanh(%x)"));
  CheckMechanics(rebuild,
                 WithBody("%r = Sqrt(%x) %s = Add(%r, %b) %y = Erf(%s)"),
                 WithBody("%0 = Tanh(%x) %y = Add(%0, %b)"));
}

TEST_CASE("an omitted input is not a missing one") {
  const Pass pass =
      ApplyRules({Rule("r")
                      .Match(Call(Op("Clip"), {x, Omitted(), Scalar("top")}))
                      .Replace(Call(Op("Min"), {x, Scalar("top")}))});
  CheckMechanics(pass, WithBody("%y = Clip(%x, _, 6)"),
                 WithBody("%y = Min(%x, 6)"));
  CheckNoRewrite(pass, WithBody("%y = Clip(%x, 6)"));
  CheckNoRewrite(pass, WithBody("%y = Clip(%x, 0, 6)"));
}

TEST_CASE("variadic inputs are bound as lists") {
  const Op sum("Sum");
  CheckMechanics(
      ApplyRules(
          {Rule("r")
               .Match(Call(sum,
                           {Call(sum, {Variadic("inner")}), Variadic("rest")}))
               .Replace(Call(sum, {Variadic("inner"), Variadic("rest")}))}),
      WithBody("%s = Sum(%x, %w) %t = Sum(%s, %b) %y = Sum(%t, %x)"),
      WithBody("%y = Sum(%x, %w, %b, %x)"));
  CHECK(Miss(Rule("r")
                 .Match(Call(sum, {Variadic("all", HasRank(2)), x}))
                 .Replace(x),
             "%y = Sum(%w, %b, %x)") ==
        "%y: expected a tensor of rank 2 at each input, found %b");
}

TEST_CASE("the results of one node must come from one node") {
  const std::vector<Pattern> halves =
      Call(ops::kSplit, {x}).With("num_outputs", 2).Results(2);
  const Pass pass = ApplyRules(
      {Rule("r").Match(Call(ops::kConcat, halves).With("axis", 0)).Replace(x)});
  const std::string split = "%p, %q = Split(%x) {num_outputs = 2} ";
  CheckMechanics(pass, WithBody(split + "%y = Concat(%p, %q) {axis = 0}"),
                 "opset 20 " + WithBody("", "%x as y"));
  CheckNoRewrite(pass, WithBody(split + "%y = Concat(%q, %p) {axis = 0}"));
  CheckNoRewrite(pass, WithBody(split + "%r, %s = Split(%w) {num_outputs = 2} "
                                        "%y = Concat(%p, %s) {axis = 0}"));
}

TEST_CASE(
    "several outputs are replaced together, in whatever order they stand") {
  const Op matmul("MatMul");
  const Pattern v = Input("v");
  const Pass pass = ApplyRules(
      {Rule("r")
           .MatchAll({Call(matmul, {x, w}), Call(matmul, {x, v})})
           .ReplaceAll(
               Call(ops::kSplit,
                    {Call(Op("Gemm"),
                          {x, Call(ops::kConcat, {w, v}).With("axis", 1)})})
                   .With("axis", 1)
                   .With("num_outputs", 2)
                   .Results(2))});
  CheckMechanics(
      pass,
      WithBody(
          "%p = MatMul(%x, %w) %y = Relu(%p) %v = Neg(%w) %q = MatMul(%x, %v)",
          "%y, %q"),
      WithBody("%v = Neg(%w) %0 = Concat(%w, %v) {axis = 1} %1 = Gemm(%x, %0) "
               "%p, %q = Split(%1) {axis = 1, num_outputs = 2} %y = Relu(%p)",
               "%y, %q"));
  const PassReport report =
      CheckNoRewrite(pass, WithBody("%p = MatMul(%x, %w) %y = MatMul(%x, %p)"));
  CHECK_THAT(report.refusals.at(0).reason,
             ContainsSubstring("depends on what it replaces"));
}

TEST_CASE("a pattern that is used twice means the same both times") {
  const Pattern elu = Unary("Elu", x).WithAnyOtherAttributes();
  CheckMechanics(ApplyRules({Rule("r").Match(Erf(elu)).Replace(Tanh(elu))}),
                 WithBody("%e = Elu(%x) {alpha = 2.0} %y = Erf(%e)"),
                 WithBody("%e = Elu(%x) {alpha = 2.0} %y = Tanh(%e)"));
  CheckNoRewrite(
      ApplyRules({Rule("r").Match(Call(Op("Max"), {elu, elu})).Replace(elu)}),
      WithBody("%e = Elu(%x) {alpha = 2.0} %f = Elu(%x) %y = Max(%e, %f)"));

  const Pattern maybe = Optional(Unary("Relu", x));
  const Rule rule =
      Rule("r").Match(Unary("Abs", -maybe)).Replace(Unary("Abs", maybe));
  CheckMechanics(ApplyRules({rule}), WithBody("%n = Neg(%x) %y = Abs(%n)"),
                 WithBody("%y = Abs(%x)"));
  CHECK_THAT(ErrorOf(rule.Replace(Optional(Unary("Relu", x))).Validate()),
             ContainsSubstring("no name says"));
  CheckNoRewrite(
      ApplyRules(
          {Rule("r").Match(Sqrt(maybe * maybe)).Replace(Unary("Abs", maybe))}),
      WithBody("%r = Relu(%x) %p = Mul(%r, %x) %y = Sqrt(%p)"));
}

TEST_CASE("an Optional at the root takes the longer match, if it can") {
  const Pattern bias = Input("bias");
  const Pass pass =
      ApplyRules({Rule("r")
                      .Match(Optional(Call(Op("MatMul"), {x, w}) + bias))
                      .Replace(Call(Op("Gemm"), {x, w, bias}))});
  CheckMechanics(pass, WithBody("%m = MatMul(%x, %w) %y = Add(%m, %b)"),
                 WithBody("%y = Gemm(%x, %w, %b)"));
  const std::string high = "%y = Add(%m, f32[1, 1, 1] {1})";
  CheckMechanics(pass, WithBody("%m = MatMul(%x, %w)" + high),
                 WithBody("%m = Gemm(%x, %w)" + high));
}

TEST_CASE(
    "an operator is not matched or emitted where it meant something else") {
  const auto old = [](std::string_view body) {
    return "opset 12 " + WithBody(body);
  };
  const Pattern softmax = Unary("Softmax", x).With("axis", 0);
  CheckNoRewrite(ApplyRules({Rule("r").Match(softmax).Replace(x)}),
                 old("%y = Softmax(%x) {axis = 0}"));
  const PassReport report =
      CheckNoRewrite(ApplyRules({Rule("r").Match(Erf(x)).Replace(softmax)}),
                     old("%y = Erf(%x)"));
  CHECK(report.refusals.at(0).reason == "needs opset 13: pass --opset 13");
}

TEST_CASE("a replacement must fit the shapes") {
  const auto refusal = [](const Rule& rule, std::string_view body) {
    const std::string text = absl::StrCat(
        "graph g(%x: f32[1, 8], %w: f32[n, 8], %t: f32[2, 3, 1]) {", body,
        " return %y }");
    return CheckNoRewrite(ApplyRules({rule}), text).refusals.at(0).reason;
  };
  CHECK(refusal(Rule("r").Match(x + w - w).Replace(x),
                "%s = Add(%x, %w) %y = Sub(%s, %w)") ==
        "would change type from f32[n, 8] to f32[1, 8]");
  CHECK_THAT(refusal(Rule("r")
                         .Match(Call(Op("MatMul"), {x, w}))
                         .Replace(Call(Op("Gemm"), {x, w})),
                     "%y = MatMul(%t, %x)"),
             ContainsSubstring("rank 2"));
}

TEST_CASE("a replacement keeps the precision of what it replaces") {
  const auto half = [](std::string_view body) {
    return absl::StrCat("graph g(%x: f16[4]) {", body, " return %y }");
  };
  CheckMechanics(
      ApplyRules({Rule("r")
                      .Match(Tanh(Sqrt(x * x + 1e-12)))
                      .ThroughCasts()
                      .Replace(Unary("Abs", x) + 1e-12)}),
      half("%f = Cast(%x) {to = 1} %s = Mul(%f, %f) %e = Add(%s, 1e-12) "
           "%r = Sqrt(%e) %h = Cast(%r) {to = 10} %y = Tanh(%h)"),
      half("%f = Cast(%x) {to = 1} %1 = Abs(%f) %2 = Add(%1, 1e-12) %y = "
           "Cast(%2) {to = 10}"));
  const PassReport report = CheckNoRewrite(
      ApplyRules({Rule("r")
                      .Match(Erf(Scalar("k") * x))
                      .Replace(Tanh(Scalar("k") * x))}),
      half("%a = Mul(%x, 1e-4) %b = Mul(%a, 1e-4) %y = Erf(%b)"));
  CHECK_THAT(report.refusals.at(0).reason,
             ContainsSubstring("in type f16, which cannot hold it"));
}

TEST_CASE("a rule replaces unknown operators too") {
  CheckMechanics(
      ApplyRules(
          {Rule("r")
               .Match(Call(Op("acme", "B"), {Call(Op("acme", "A"), {x})}))
               .Replace(Tanh(x))}),
      "opset 20 opset acme 1 " + WithBody("%a = acme.A(%x) %y = acme.B(%a)"),
      "opset 20 opset acme 1 " + WithBody("%y = Tanh(%x)"));
}

TEST_CASE("a default that is not known is not guessed") {
  Module module = ValueOrFail(ParseText(WithBody("%y = LeakyRelu(%x)")));
  const Captured alpha{"alpha"};
  const Rule rule = Rule("r")
                        .Match(Unary("LeakyRelu", x).With("alpha", alpha))
                        .Replace(Unary("Elu", x).With("alpha", alpha));
  CHECK_THAT(RunPass(ApplyRules({rule}), module).refusals.at(0).reason,
             ContainsSubstring("no schemas"));
}

TEST_CASE("a misspelt name in a callback fails the pass") {
  Module module = ParseOrFail(WithBody("%y = Max(%x, %w)"));
  const Rule rule =
      Rule("r")
          .Match(Call(Op("Max"), {x, Input("low")}))
          .ReplaceWith([](const MatchResult& match, Rewrite& rewrite) {
            return std::vector{rewrite.Emit(
                Op("Clip"), {match.value("x"), match.value("lwo")})};
          });
  CHECK_THAT(
      ErrorOf(
          Pipeline({.check = Check::kOff}).Add(ApplyRules({rule})).Run(module)),
      ContainsSubstring("unknown name 'lwo'"));
  CHECK(ValueNamed(module, "y").producer()->op() == Op("Max"));
}

TEST_CASE("a condition and a callback see the match") {
  const Rule rule =
      Rule("r")
          .Match(Sqrt((x + Scalar("eps")).As("sum")))
          .Where(
              "a small epsilon",
              [](const MatchResult& match) { return match.scalar("eps") < 1; })
          .ReplaceWith([](const MatchResult& match, Rewrite& rewrite) {
            return std::vector{rewrite.Emit(ops::kErf, {match.value("sum")})};
          });
  CheckMechanics(ApplyRules({rule}),
                 WithBody("%s = Add(0.5, %x) %y = Sqrt(%s)"),
                 WithBody("%s = Add(0.5, %x) %y = Erf(%s)"));
  CHECK(Miss(rule, "%s = Add(2, %x) %y = Sqrt(%s)") ==
        "%y: expected a small epsilon, found otherwise");
}

TEST_CASE("a near miss names the operator or the guard that failed") {
  const Rule rule =
      Rule("r")
          .Match(Sigmoid(Call(Op("MatMul"), {x, Input("w", IsConstant())})))
          .Replace(x);
  CHECK(Miss(rule, "%m = Gemm(%x, %w) %y = Sigmoid(%m)") ==
        "%m: expected MatMul, found Gemm");
  CHECK(Miss(rule, "%m = MatMul(%x, %w) %y = Sigmoid(%m)") ==
        "%w: expected a constant, found f32[4, 4]");
  CHECK(Miss(rule, "%y = Relu(%x)").empty());
}

TEST_CASE("a rewrite enables others before and behind it") {
  const Rule twice = Rule("twice")
                         .Match(Unary("Abs", Unary("Abs", x)))
                         .Replace(Unary("Abs", x));
  const Rule lower =
      Rule("lower").Match(Unary("Exp", x)).Replace(Unary("Abs", x));
  const Rule single =
      Rule("single").Match(Erf(Input("x", HasOneUse()))).Replace(Tanh(x));
  const Rule drop =
      Rule("drop").Match(Call(Op("Max"), {x, Input("other")})).Replace(x);
  const PassReport report = CheckMechanics(
      ApplyRules({twice, lower, single, drop}),
      WithBody("%e = Erf(%w) %p = Exp(%e) %q = Exp(%p) %r = Abs(%q) "
               "%y = Max(%r, %w)"),
      WithBody("%e = Tanh(%w) %r = Abs(%e)", "%r as y"));
  CHECK(report.counters ==
        std::map<std::string, int64_t>{
            {"drop", 1}, {"lower", 2}, {"single", 1}, {"twice", 2}});
}

TEST_CASE("a chain of rewrites to existing values needs no sweep for each") {
  // It is anchored at Erf, which each rewrite hands to the next Abs.
  const Rule rule =
      Rule("r").Match(Unary("Abs", Erf(x).As("erf"))).Replace(Input("erf"));
  std::string body = "%v0 = Erf(%w)";
  const int64_t length = 8 * Limits().rewrites_per_node;
  for (int64_t i = 0; i < length; ++i)
    absl::StrAppend(&body, " %v", i + 1, " = Abs(%v", i, ")");
  absl::StrAppend(&body, " %y = Exp(%v", length, ")");
  CheckMechanics(ApplyRules({rule}), WithBody(body),
                 WithBody("%v0 = Erf(%w) %y = Exp(%v0)"));
}

TEST_CASE("a guard on an anchor's first operand allows for commuting") {
  const Pattern larger =
      Call(Op("Max"), {Input("c", IsConstant()), Input("other")});
  CheckMechanics(
      ApplyRules({Rule("r").Match(larger).Replace(Tanh(Input("other")))}),
      WithBody("%y = Max(%w, f32[] {1})"), WithBody("%y = Tanh(%w)"));
}

TEST_CASE("a match does not reach out of its graph") {
  CheckNoRewrite(ApplyRules({Rule("r").Match(Erf(Sqrt(x))).Replace(Tanh(x))}),
                 R"(
    graph g(%x: f32[2], %n: i64[]) {
      %r = Sqrt(%x)
      %y = Loop(%n, _) {body = graph body(%i, %go) { %e = Erf(%r) return %go, %e }}
      return %y
    })");
}

TEST_CASE("rules that undo each other end in a message") {
  Module module = ParseOrFail(WithBody("%y = Erf(%x)"));
  const Pass pass = ApplyRules({Rule("there").Match(Erf(x)).Replace(Tanh(x)),
                                Rule("back").Match(Tanh(x)).Replace(Erf(x))});
  CHECK_THAT(ErrorOf(Pipeline({.check = Check::kOff}).Add(pass).Run(module)),
             ContainsSubstring("still applies after"));
}

TEST_CASE("a bad rule is rejected before it runs") {
  const Rule rule = Rule("r").Match(Erf(x)).Replace(x);
  CHECK(ErrorOf(rule.Validate()) == "OK");
  CHECK(ErrorOf(Rule("r").Validate()) == "rule r: it has no pattern");
  CHECK(ErrorOf(rule.Match(x).Validate()) ==
        "rule r: a pattern needs an operator");
  CHECK(ErrorOf(rule.Replace(w).Validate()) ==
        "rule r: the replacement uses 'w', which the pattern does not bind");
  CHECK(ErrorOf(rule.Match(x * Scalar("x")).Validate()) ==
        "rule r: 'x' is both a value and a scalar");
  CHECK(ErrorOf(rule.Match(Erf(x.With("a", 1))).Validate()) ==
        "rule r: With needs a Call");
  CHECK(ErrorOf(rule.Replace(OneOf({x, -x})).Validate()) ==
        "rule r: a replacement can have only a OneOf of the match");
  CHECK(ErrorOf(
            rule.MatchAll({Tanh(x), Tanh(w)}).ReplaceAll({x, w}).Validate()) ==
        "rule r: each pattern must share a name or a node with one before it");
  CHECK(ErrorOf(rule.ReplaceAll({x, x}).Validate()) ==
        "rule r: it needs one replacement for each pattern");
  CHECK(
      ErrorOf(rule.Match(Call(ops::kConcat, {Variadic("a"), x, Variadic("b")}))
                  .Validate()) == "rule r: a Call can match only one Variadic");
}

}  // namespace
}  // namespace graphir
