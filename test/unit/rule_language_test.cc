// What a rule file can compute, repeat and define. C++ and Python build the
// same trees.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "graphir/pattern/recurrence.h"
#include "graphir/pattern/rule_file.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

Pass FileOf(std::string_view text) {
  return ApplyRules(ValueOrFail(ParseRules(absl::StrCat("rules 1 ", text))));
}

std::string WithRows(std::string_view body) {
  return absl::StrCat("opset 18 graph main(%x: f32[n, 6]) {", body,
                      " return %y }");
}

bool Holds(std::string_view condition) {
  Module module =
      ParseOrFail(WithRows("%y = Pad(%x, i64[4] {1, 2, 3, 4}, f32[] {0.1})"));
  return RunPass(
             FileOf(absl::StrCat(
                 "rule r(x, pads: constant, fill: scalar, axes) {"
                 " match Pad(x, pads, fill, axes?) {mode = @mode} where ",
                 condition, " once replace Identity(Pad(x, pads, fill)) }")),
             module, {.check = Check::kOff})
      .changed;
}

TEST_CASE("a condition computes with sizes, constants and attributes") {
  const std::string condition = GENERATE(
      "rank(x) == 2", "dim(x, -1) == 6", "shape(x) == [dim(x, 0), 2 * 3]",
      "dim(x, 0) + 1 > dim(x, 0)", "type(x) == f32 and type(pads) != f32",
      "uses(x) == 1", "axis([-1, 0], x) == [1, 0]",
      "fill == 0.1 and fill * 10 > 0.99", "@mode == \"constant\"",
      "not has(axes)", "otherwise(axes, 7) == 7", "select(fill < 0, 1, 2) == 2",
      "pads + 1 == range(2, 6)", "sum(pads) == 10 and product(pads) == 24",
      "min(pads, axes) == 1 and max(pads, 4.5) == 4.5",
      "gather(pads, [-1, 0]) == [4, 1]",
      "concat(slice(pads, 2), slice(pads, 0, 2)) == [3, 4, 1, 2]",
      "inverse(gather(pads, [0, 1, 2]) - [0, 0, 3]) == [2, 0, 1]",
      "count(pads) == 4", "broadcast(shape(x), [3, 1, 1]) == [3, dim(x, 0), 6]",
      "mod(-dim(x, 1), 4) == 2",
      "dim(x, 1) / 4 == 1.5 and floor(dim(x, 1) / 4) == 1",
      "abs(-pads) == pads", "sqrt(dim(x, 1) ^ 2) == 6",
      "rank(x) == 2 or dim(x, 0) == 5");
  CAPTURE(condition);
  CHECK(Holds(condition));
  CHECK_FALSE(Holds("not (" + condition + ")"));
}

TEST_CASE("what is unknown holds neither way") {
  const std::string condition =
      GENERATE("dim(x, 0) == 5", "dim(x, 0) < 9", "dim(x, 2) == 1",
               "value(x) == 0", "rank(axes) == 1", "pads > 0", "@mode == 1",
               "gather(pads, 4) == 1", "count(range(dim(x, 1) ^ 9)) > 0",
               "log(-fill) < 0", "pads + [1] == pads");
  CAPTURE(condition);
  CHECK_FALSE(Holds(condition));
  CHECK_FALSE(Holds("not (" + condition + ")"));
}

TEST_CASE("what a replacement cannot compute is a refusal") {
  const PassReport report = CheckUnchanged(
      FileOf("rule r(x) { match Abs(x) replace Reshape(Abs(x), shape(x)) }"),
      WithRows("%y = Abs(%x)"));
  CHECK(report.refusals.at(0).reason ==
        "needs shape(x) to be known ahead of a run");
}

TEST_CASE("equal spellings match") {
  const auto [pattern, nodes] = GENERATE(table<std::string, std::string>({
      {"Min(Abs(x), 2)", "%a = Abs(%x) %y = Min(2.0, %a)"},
      {"Softmax(x)", "%y = Softmax(%x) {axis = 1}"},
      {"Softmax(x) {axis = -2}", "%y = Softmax(%x) {axis = 0}"},
      {"Transpose(x) {perm = [1, 0]}", "%y = Transpose(%x)"},
      {"Transpose(x)", "%y = Transpose(%x) {perm = [1, 0]}"},
      {"Abs(x) / 6", "%a = Abs(%x) %y = Mul(%a, 0.166667)"},
      {"Elu(x) {alpha = 1 / 6}", "%y = Elu(%x) {alpha = 0.166667}"},
      {"Max(x, 2)", "%y = Max(%x, f32[6] {2, 2, 2, 2, 2, 2})"},
      {"1 - x",
       "%s = Shape(%x) %o = ConstantOfShape(%s) {value = f32[1] {1}} %y = "
       "Sub(%o, %x)"},
      {"Unsqueeze(x) {axes = [-1]}", "%y = Unsqueeze(%x, i64[1] {2})"},
      {"Clip(x) {min = 0.0}", "%y = Clip(%x, 0.0)"},
      {"Pad(x) {pads = [0, 1, 0, 2]}",
       "%y = Pad(%x, i64[2] {1, 2}, _, i64[1] {-1})"},
  }));
  CAPTURE(pattern);
  const std::vector<Rule> rules = ValueOrFail(ParseRules(
      absl::StrCat("rules 1 rule r(x) { match ", pattern, " replace x }")));
  CHECK(Explain(rules[0], Inferred(WithRows(nodes))).matches.size() == 1);
}

TEST_CASE("an attribute that was left out is not written out") {
  CheckPass(FileOf("rule r(x) { match Transpose(Abs(x)) {perm = @p} replace "
                   "Abs(Transpose(x) {perm = @p}) }"),
            WithRows("%a = Abs(%x) %y = Transpose(%a)"),
            WithRows("%0 = Transpose(%x) %y = Abs(%0)"));
}

TEST_CASE("a chain of any length is taken in pieces") {
  std::string nodes = "%v0 = Abs(%x)";
  for (int i = 0; i < 300; ++i)
    absl::StrAppend(&nodes, " %v", i + 1, " = ", i % 2 ? "Relu" : "Abs", "(%v",
                    i, ")");
  const PassReport report =
      CheckPass(FileOf("rule r(x, same: Abs | Relu) { match through(Abs(x), "
                       "same) replace Abs(x) }"),
                WithRows(nodes + " %y = Neg(%v300)"),
                WithRows("%v300 = Abs(%x) %y = Neg(%v300)"));
  CHECK(report.counters.at("r") < 300 / 16);
}

TEST_CASE("a name that also stands outside the steps is the same in each") {
  const Pass pass = FileOf(
      "rule r(x, link, w, f: Max) { match Max(through(Abs(x), link, f(link, "
      "w)), w)"
      " where count(f) > 0 replace Max(Abs(x), w) }");
  CheckPass(pass, WithRows("%a = Abs(%x) %b = Max(%a, %x) %y = Max(%b, %x)"),
            WithRows("%0 = Abs(%x) %y = Max(%0, %x)"));
  CheckUnchanged(pass,
                 WithRows("%a = Abs(%x) %b = Max(%a, 1.0) %y = Max(%b, %x)"));
}

TEST_CASE("a lossy rule is measured, and cannot be repeated") {
  const Pass pass =
      FileOf("rule r(x) { match Tanh(x) approximate 0.5 replace Softsign(x) }");
  Module module = ParseOrFail(WithRows("%y = Tanh(%x)"));
  const PassReport report = RunPass(pass, module);
  CHECK(report.approximated);
  CHECK(report.site_deviations.at(0).deviation.relative() > 0.1);
  module = ParseOrFail(WithRows("%y = Tanh(%x)"));
  CHECK_THAT(ErrorOf(Pipeline().Add(Pass::Repeat({pass})).Run(module)),
             ContainsSubstring("cannot be repeated"));
}

TEST_CASE(
    "an operator that a file defines is a function only where it is written") {
  constexpr std::string_view kSquare = "operator npu.Square(x) = x * x ";
  const Pass fuse = FileOf(
      absl::StrCat(kSquare, "rule r(x) { match x * x replace npu.Square(x) }"));
  CheckUnchanged(fuse, WithRows("%y = Abs(%x)"));
  Module module = ParseOrFail(WithRows("%y = Mul(%x, %x)"));
  CHECK(RunPass(fuse, module).checks.passed == 1);
  CHECK(module.FindFunction(Op("npu", "Square")));
  CHECK_FALSE(RunPass(fuse, module).changed);

  const PassReport report = CheckPass(
      FileOf(absl::StrCat(
          kSquare, "rule r(x) { match npu.Square(x) replace Pow(x, 2) }")),
      "opset npu 1 " + WithRows("%y = npu.Square(%x)"),
      "opset npu 1 " + WithRows("%y = Pow(%x, 2.0)"));
  CHECK(report.checks.passed == 1);
  CHECK_THAT(CheckUnchanged(FileOf("operator npu.Act(x) = Gelu(x) rule r(x) { "
                                   "match Abs(x) replace npu.Act(x) }"),
                            WithRows("%y = Abs(%x)"))
                 .refusals.at(0)
                 .reason,
             ContainsSubstring("needs opset 20"));
}

TEST_CASE("the new words are still free as names") {
  CheckPass(FileOf("rule r(shape, max: scalar, once, users) { let reduce = "
                   "Reshape(once, shape)"
                   " match Min(Max(reduce, users), max) where max > 0 replace "
                   "Max(reduce, users) }"),
            WithRows("%r = Reshape(%x, i64[1] {-1}) %m = Max(%r, 1.0) %y = "
                     "Min(%m, f32[] {inf})"),
            WithRows("%r = Reshape(%x, i64[1] {-1}) %y = Max(%r, 1.0)"));
}

TEST_CASE("misuse of the language is named") {
  const auto [text, error] = GENERATE(table<std::string, std::string>({
      {"rule r(x) { match Abs(x) where rnak(x) == 1", "did you mean 'rank'"},
      {"rule r(x) { match Abs(x) where dim(x) == 1",
       "dim cannot take 1 argument"},
      {"rule r(x) { match Abs(x) where rank(x) replace",
       "expected a comparison"},
      {"rule r(x) { match Abs(x) where @a == 1",
       "the match has no attribute @a"},
      {"rule r(x) { match Softmax(x) {axis = rank(x)}",
       "a match cannot compute"},
      {"rule r(x) { match Abs(x) approximate 0", "must be above 0"},
      {"rule r(x, f: Reluu) {", "did you mean 'Relu'"},
      {"rule r(x, f: Relu) { match f replace", "an operator needs its inputs"},
      {"rule r(x, y) { match through(x, y, Abs(x))", "must use its link"},
      {"rule r(x) { match through(x, x, Abs(x))", "cannot stand outside them"},
      {"rule r(x) { match Abs(users(x, Abs(x)))", "must be a whole pattern"},
      {"rule r(x) { match reduce(ReduceSum, x) {}", "needs its axes"},
      {"rule r(x) { match Abs(x) replace x example z = 1", "unknown name 'z'"},
      {"operator Rsqrt(x) = 1 / Sqrt(x)", "needs a domain of its own"},
      {"operator a.F(x) = a.F(x)", "cannot be defined by itself"},
      {"operator a.F(x) = Abs(x) | Neg(x)", "an operator's definition"},
      {"operator a.F(x) = Abs(x) rule r(x) { match a.F(x, x)",
       "takes 1 inputs, not 2"},
      {"rule r(x) { match Abs(x) where " + std::string(100'000, '['),
       "nest at most 64 deep"},
  }));
  CHECK_THAT(ErrorOf(ParseRules("rules 1 " + text)), ContainsSubstring(error));
}

TEST_CASE("a recurrence that cannot be searched for fails its pass") {
  using namespace pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x");
  const Pattern h = Input("h");
  const auto error_of = [&](const Pattern& next) {
    const auto write = [](const RecurrenceMatch&, Emitter&) {
      return Values();
    };
    Module module = ParseOrFail(WithRows("%y = Tanh(%x)"));
    return ErrorOf(
        Pipeline()
            .Add(ApplyRecurrence(
                Recurrence("cell", x).State(h, next).ReplaceWith(write)))
            .Run(module));
  };
  CHECK(error_of(Tanh(Affine("a", {x, h}))) == "OK");
  CHECK_THAT(error_of(h + Affine("a", {x})),
             ContainsSubstring("polynomial in activations"));
  CHECK_THAT(error_of(Tanh(x)), ContainsSubstring("needs an Affine"));
  CHECK_THAT(error_of(Tanh(Affine("a", {Input("z")}))),
             ContainsSubstring("takes the input and the states"));
}

}  // namespace
}  // namespace graphir
