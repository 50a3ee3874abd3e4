#include "graphir/pattern/rule_file.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "graphir/ir/origins.h"
#include "graphir/onnx/import.h"
#include "graphir/pattern/self_test.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

constexpr std::string_view kGelu = R"(rules 1
// Both forms.
rule gelu.erf(x: f32 | f16) {
  let odd = Erf(x / sqrt(2))
  match 0.5 * x * (1 + odd) | (x + x*odd)/2
  through casts
  subject "GELU"
  replace Gelu(x)
}
rule gelu-tanh-2(x: f32 & rank(2)) {
  match 0.5*x*(1+Tanh(sqrt(2/pi)*(x+4.4715e-2*x^3)))
  replace Gelu(x) {approximate = "tanh"}
}
)";

Pass PassOf(std::string_view rule) {
  return ApplyRules(
      ValueOrFail(ParseRules(absl::StrCat("rules 1 rule r", rule))));
}

std::string GraphForRules(std::string_view body) {
  return absl::StrCat("graph main(%x: f32[4, 6], %w: f32[4, 6]) {", body,
                      " return %y }");
}

TEST_CASE("rules from a file pass their self-test, however it was saved") {
  std::string text(kGelu);
  if (GENERATE(false, true)) {
    text = "\xef\xbb\xbf" + absl::StrReplaceAll(text.substr(0, text.size() - 1),
                                                {{"\n", "\r\n"}, {"  ", "\t"}});
  }
  const std::vector<Rule> rules = ValueOrFail(ParseRules(text));
  REQUIRE(rules.size() == 2);
  CHECK(rules[1].name() == "gelu-tanh-2");
  for (const Rule& rule : rules) {
    const SelfTestReport report = ValueOrFail(
        SelfTest(rule, {.registry = OnnxOpRegistry(), .spellings = 2}));
    CAPTURE(report.ToText());
    CHECK(report.ok());
  }
}

TEST_CASE("numbers in a rule file follow the usual precedence") {
  const auto [formula, number] =
      GENERATE(table<std::string, std::string>({{"-2^2", "-4.0"},
                                                {"2^-1", "0.5"},
                                                {"2^3^2", "512.0"},
                                                {"8/4/4", "0.5"},
                                                {"1-2-3", "-4.0"},
                                                {"1 -2*3", "-5.0"},
                                                {"--3", "3.0"},
                                                {"-1e+1", "-10.0"},
                                                {"log(exp(3))", "3.0"}}));
  CheckMechanics(PassOf(absl::StrCat("(x) { let k = ", formula,
                                     " match Relu(x) replace Max(x, k) }")),
                 GraphForRules("%y = Relu(%x)"),
                 GraphForRules(absl::StrCat("%y = Max(%x, ", number, ")")));
}

TEST_CASE("a rule file has guards and conditions") {
  const Pass pass = PassOf(R"((x: float, k: scalar) {
    let inner: one_use = Relu(x)
    match Relu(k * inner)
    where k > 0
    where k != 0.1
    replace k * inner })");
  CheckPass(pass,
            GraphForRules("%r = Relu(%x) %m = Mul(%r, 3.0) %y = Relu(%m)"),
            GraphForRules("%r = Relu(%x) %y = Mul(3.0, %r)"));
  CheckUnchanged(
      pass, GraphForRules("%r = Relu(%x) %m = Mul(%r, -3.0) %y = Relu(%m)"));
  CheckUnchanged(
      pass, GraphForRules("%r = Relu(%x) %m = Mul(%r, 0.1) %y = Relu(%m)"));
  CheckUnchanged(
      pass,
      GraphForRules(
          "%r = Relu(%x) %m = Mul(%r, 3.0) %t = Relu(%m) %y = Add(%t, %r)"));
}

TEST_CASE("a rule file has attributes, lists, tensors and several results") {
  const Pass flatten = PassOf(R"((xs: list & float, last) {
    match Concat(Concat(xs) {axis = @a}, last) {axis = @a}
    where @a >= 0
    replace Concat(xs, last) {axis = @a} })");
  CheckPass(
      flatten,
      GraphForRules(
          "%c = Concat(%x, %w) {axis = 1} %y = Concat(%c, %x) {axis = 1}"),
      GraphForRules("%y = Concat(%x, %w, %x) {axis = 1}"));
  CheckUnchanged(
      flatten,
      GraphForRules(
          "%c = Concat(%x, %w) {axis = -1} %y = Concat(%c, %x) {axis = -1}"));
  CheckPass(
      PassOf(R"((x) {
    let a, b = Split(x) {axis = -1, *}
    match Concat(a, b) {axis = -1}
    replace x })"),
      GraphForRules("%a, %b = Split(%x) {axis = -1, num_outputs = 2} %c = "
                    "Concat(%a, %b) {axis = -1} %y = Abs(%c)"),
      GraphForRules("%y = Abs(%x)"));
  CheckPass(
      PassOf("(x) { match Clip(Reshape(x, i64[2] {-1, 6}), _, 2) replace "
             "Min(x, 2) }"),
      GraphForRules("%r = Reshape(%x, i64[2] {-1, 6}) %y = Clip(%r, _, 2.0)"),
      GraphForRules("%y = Min(%x, 2.0)"));
}

TEST_CASE("a wrong rule from a file is stopped") {
  const PassReport report =
      CheckUnchanged(PassOf("(x, w) { match x - w replace Abs(x) }"),
                     GraphForRules("%y = Sub(%x, %w)"));
  CHECK(report.checks.failed > 0);
}

TEST_CASE("a rewrite that cannot be checked is made if the host says so") {
  const std::string opsets = "opset 20 opset acme 1 ";
  const std::string graph = opsets + GraphForRules("%y = acme.Rectify(%x)");
  const Pass pass = PassOf("(x) { match acme.Rectify(x) replace Relu(x) }");
  CheckPass(pass, graph, opsets + GraphForRules("%y = Relu(%x)"),
            {.require_checked = false});
  const PassReport report = CheckUnchanged(pass, graph);
  CHECK_THAT(report.refusals.at(0).reason,
             ContainsSubstring("could not be checked"));
}

TEST_CASE("a fused node knows its origins through later fusions") {
  Module module = ParseOrFail(GraphForRules(R"(
    %a = Abs(%x) <name "first\nline"> %b = Abs(%a) %y = Abs(%b) <name "last">)"));
  RunPass(PassOf("(x) { match Abs(Abs(x)) replace Abs(x) }"), module);
  std::vector<std::string> origins =
      OriginsOf(*ValueNamed(ParseOrFail(ToText(module)), "y").producer());
  std::ranges::sort(origins);
  CHECK(origins == std::vector<std::string>{"b", "first\nline", "last"});
}

TEST_CASE("an error in a rule file is pointed at") {
  CHECK(ErrorOf(ParseRules(
            "rules 1\r\nrule r(x) {\r\n\tmatch x * Sigmod(x)\r\n")) ==
        "3:12: unknown operator 'Sigmod'; did you mean 'Sigmoid'?\n"
        "\tmatch x * Sigmod(x)\n"
        "\t          ^");
  CHECK_THAT(ErrorOf(ParseRules("")), ContainsSubstring("'rules 1'"));
  CHECK_THAT(ErrorOf(ParseRules("rules 2")), ContainsSubstring("not 2"));
  CHECK_THAT(ErrorOf(ParseRules("\xff\xfer")), ContainsSubstring("UTF-16"));

  std::string doubling = "(x0) {";
  for (int i = 0; i < 60; ++i)
    absl::StrAppend(&doubling, " let x", i + 1, " = Max(x", i, ", x", i, ")");
  const auto [rule, error] = GENERATE_COPY(table<std::string, std::string>({
      {"(x) { match Relu(y)", "unknown name 'y'"},
      {"(x, x) {", "'x' is defined already"},
      {"(pi) {", "'pi' is a reserved word"},
      {"(x: flaot) {", "expected float, constant"},
      {"(x) { match 2x", "\"2x\" is not a number"},
      {"(x) { match x * (1/0)", "no finite number"},
      {"(x) { match sqrt(x)", "sqrt is for numbers"},
      {"(x) { match x replace x }", "a pattern needs an operator"},
      {"(x, w) { match Relu(x) replace w }", "does not bind"},
      {"(x) { match Relu(x) where x > 0", "the match has no scalar x"},
      {"(x) { match Relu(x) }", "or 'replace', found \"}\""},
      {"(x) { let a, b = x", "only an operator has several results"},
      {"(x) { match Elu(x) {alpha = 1.0, alpha = 2.0}", "given twice"},
      {"(x) { match If(x) {body = graph", "cannot have a graph"},
      {"(x) { match -x replace x } rule r(", "an earlier rule has this name"},
      {"(x) { match " + std::string(100'000, '('), "nest at most 64 deep"},
      {doubling, "at most 1000 parts"},
  }));
  CHECK_THAT(ErrorOf(ParseRules("rules 1 rule r" + rule)),
             ContainsSubstring(error));
}

TEST_CASE("a rule file that is cut anywhere is read or refused") {
  size_t refused = 0;
  for (size_t length = 0; length < kGelu.size(); ++length) {
    const auto rules = ParseRules(std::string(kGelu.substr(0, length)));
    refused += rules.ok() ? 0 : 1;
    CHECK((!rules.ok() || length == kGelu.size() - 1 || rules->size() < 2));
  }
  CHECK(refused > kGelu.size() - 30);
}

}  // namespace
}  // namespace graphir
