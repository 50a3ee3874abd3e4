#include "graphir/pattern/self_test.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numbers>
#include <string>
#include <vector>

#include "graphir/onnx/import.h"
#include "graphir/ops/standard.h"
#include "graphir/passes/fuse_gelu.h"
#include "graphir/passes/fuse_gemm.h"
#include "graphir/passes/fuse_norm.h"
#include "graphir/passes/fuse_runtime.h"
#include "passes/fuse/rules.h"
#include "test/unit/operands.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)
using enum ElementType;
using Kind = SelfTestProblem::Kind;

const Pattern b = Input("b");

Pattern Abs(const Pattern& a) { return Call(Op("Abs"), {a}); }

SelfTestReport Test(const Rule& rule, SelfTestOptions options = {}) {
  options.registry = OnnxOpRegistry();
  return ValueOrFail(SelfTest(rule, options));
}

SelfTestReport Test(const Pattern& from, const Pattern& to,
                    const SelfTestOptions& options = {}) {
  return Test(Rule("r").Match(from).Replace(to), options);
}

void CheckPasses(const SelfTestReport& report) {
  INFO(report.ToText());
  CHECK(report.ok());
}

void CheckAllAre(Kind kind, const SelfTestReport& report,
                 const std::string& reason) {
  INFO(report.ToText());
  CHECK(report.passed == 0);
  CHECK_FALSE(report.problems.empty());
  for (const SelfTestProblem& problem : report.problems) {
    CHECK(problem.kind == kind);
    CHECK_THAT(problem.reason, ContainsSubstring(reason));
  }
}

TEST_CASE("every built-in rule passes its self-test") {
  for (const Rule& rule : GeluRules()) {
    CheckPasses(Test(rule, {.spellings = 8}));
    CheckPasses(Test(rule, {.element_types = {kF32},
                            .opset = 17,
                            .target = OnnxRuntimeTarget(),
                            .spellings = 4,
                            .seed = 1}));
  }
}

TEST_CASE("the rules for normalisation pass their self-test") {
  const auto rule = [rules = NormRules()](std::string_view name) {
    return *std::ranges::find(rules, name, &Rule::name);
  };
  const Type row = Type::Tensor(kF32, {8});
  SelfTestOptions options{
      .inputs = {{"scale", row}, {"share", Tensor::Scalar(kF32, 0.125)}},
      .attributes = {{"axes", std::vector<int64_t>{-1}}},
      .element_types = {kF32, kF16},
      .spellings = 4};
  CheckPasses(Test(rule("norm.rms"), options));

  options.inputs.insert({{"bias", row},
                         {"shape", Tensor::Int64s({8, 1})},
                         {"new", Tensor::Int64s({1})}});
  options.element_types = {kF32};
  options.spellings = 2;
  CheckPasses(Test(rule("norm.layer"), options));
  CheckPasses(Test(rule("norm.layer-expanded"), options));

  const auto filled = [](double number) {
    return Tensor::FromDoubles(kF32, {8}, std::vector<double>(8, number));
  };
  CheckPasses(Test(rule("norm.layer-as-batch"),
                   {.inputs = {{"scale", row},
                               {"bias", row},
                               {"share", Tensor::Scalar(kF32, 0.125)},
                               {"shape of rows", Tensor::Int64s({1, 8, 8, 1})},
                               {"shape", Tensor::Int64s({8, 8})},
                               {"squeezed", Tensor::Int64s({0, 2, 3})},
                               {"ones", filled(1)},
                               {"zeros", filled(0)},
                               {"ones shape", Tensor::Int64s({8})},
                               {"zeros shape", Tensor::Int64s({8})}},
                    .attributes = {{"axes", std::vector<int64_t>{0, 2, 3}}},
                    .element_types = {kF32},
                    .spellings = 2}));
}

TEST_CASE("the rules for layers pass their self-test") {
  const Type row = Type::Tensor(kF32, {8});
  const Type batch = Type::Tensor(kF32, {2, 3, 8});
  const Tensor flat = Tensor::Int64s({-1, 8});
  const Tensor shape = Tensor::Int64s({2, 3, 8});
  const Tensor filters =
      Tensor::FromDoubles(kF32, {8, 3, 1}, std::vector<double>(24, 0.5));
  const Attributes epsilon = {{"epsilon", 0.25}};
  const std::map<std::string, SelfTestOptions> special = {
      {"gemm.bias", {.inputs = {{"bias", row}}}},
      {"gemm.unflatten",
       {.inputs =
            {{"x", batch}, {"flat", flat}, {"shape", shape}, {"bias", row}}}},
      {"matmul.unflatten",
       {.inputs = {{"x", batch}, {"flat", flat}, {"shape", shape}}}},
      {"runtime.conv-relu",
       {.inputs = {{"x", batch}, {"w", filters}, {"bias", row}}}},
      {"runtime.skip-doubled-rms-norm", {.attributes = epsilon}}};
  for (const auto& rules : {SiluRules(), GemmRules(), PReluRules(),
                            RuntimeRules({.residual_norm = true})}) {
    for (const Rule& rule : rules) {
      const auto given = special.find(rule.name());
      SelfTestOptions options =
          given == special.end() ? SelfTestOptions() : given->second;
      options.element_types = {kF32};
      options.target = OnnxRuntimeTarget();
      options.spellings = 4;
      CheckPasses(Test(rule, options));
    }
  }
}

TEST_CASE("a reduction is matched and built as each opset spells it") {
  const int64_t opset = GENERATE(12, 13, 18);
  const Op op = GENERATE(Op("ReduceMean"), Op("ReduceSum"));
  CheckPasses(Test(Reduce(op, -x, {"axes"}), -Reduce(op, x, {"axes"}),
                   {.attributes = {{"axes", std::vector<int64_t>{0}}},
                    .element_types = {kF32},
                    .opset = opset}));
}

TEST_CASE("the self-test catches a wrong rule in each spelling") {
  const SelfTestReport report =
      Test(0.5 * x * (1 + Erf(x / std::numbers::sqrt2)),
           Gelu(x).With("approximate", "tanh"),
           {.element_types = {kF32, kF16}, .spellings = 6});
  CheckAllAre(Kind::kFailed, report, " against ");
  CHECK_THAT(report.ToText(),
             ContainsSubstring("rule r: 0 of 12 instances passed\n\nfailed: "));
  ParseOrFail(report.problems.back().instance);
}

TEST_CASE("the self-test catches a rule that is wrong in one alternative") {
  const SelfTestReport report = Test(OneOf({Sqrt(x * x), Sqrt(x * w)}), Abs(x));
  CHECK(report.passed > 0);
  CHECK_FALSE(report.ok());
  for (const SelfTestProblem& problem : report.problems)
    CHECK_THAT(problem.instance, ContainsSubstring("%w"));
}

TEST_CASE("the self-test catches a rule that is wrong in one element type") {
  const SelfTestReport report =
      Test(Abs(x / 2) * 2, Abs(x), {.element_types = {kF32, kI32}});
  CHECK(report.passed > 0);
  REQUIRE(report.problems.size() == 2);  // The product in either order.
  CHECK_THAT(report.problems[0].instance, ContainsSubstring("i32[8, 8]"));
}

TEST_CASE("the self-test regroups a pattern") {
  const Rule never = Rule("r")
                         .Match(Erf(Pow(x, 3) / 4 / b - w))
                         .Where("no", [](const MatchResult&) { return false; })
                         .Replace(x)
                         .ThroughCasts();
  const SelfTestReport report = Test(never, {.spellings = 32});
  CheckAllAre(Kind::kNotMatched, report, "expected no");
  CHECK_THAT(report.problems.front().instance,
             ContainsSubstring("Pow(%x, f32[] {3.0})"));
  const std::string text = report.ToText();
  for (const char* spelling :
       {"Mul(%x, %x)", "Pow(%x, f32[] {2.0})", "0.25", "Neg(%w)", "Reciprocal",
        "Cast", "%x: bf16[8, 8]", "%x: f64[8, 8]"}) {
    CHECK_THAT(text, ContainsSubstring(spelling));
  }
  CHECK(Test(never, {.spellings = 32}).ToText() == text);
  CHECK(Test(never, {.spellings = 32, .seed = 1}).ToText() != text);
}

TEST_CASE("the matcher finds each spelling of sums and products") {
  const Pattern k = Scalar("k");
  const Pattern formula = GENERATE_COPY(
      x - w - 3 * b, -x * w / b, x / (w * w), 2 * (x + w - 1), k * x + w,
      Pow(x * w, 2) / 3, 1 / x, -(x + 0.3), 0.3 * x + 0.3 * w,
      (x + 1) * (w - 2) / (b * b + 1), Pow(x, -2) * Optional(w + b));
  const SelfTestReport report =
      Test(Abs(Abs(formula)), Abs(formula), {.element_types = {kF32, kF16}});
  CheckPasses(report);
}

TEST_CASE("the self-test meets guards, and takes the inputs that it is given") {
  const Pattern weights = Input("w", IsConstant() && HasRank(2));
  const Pattern product = Call(Op("MatMul"), {x, weights});
  const Rule dense = Rule("dense")
                         .Match(product.Where(HasOneUse()) + b)
                         .Replace(Call(Op("Gemm"), {x, weights, b}));
  CheckPasses(Test(dense));
  const auto shaped = [](std::vector<Dim> dims) {
    return SelfTestOptions{
        .inputs = {{"x", Type::Tensor(kF32, std::move(dims))},
                   {"b", Tensor::Scalar(kF32, 2)}}};
  };
  CheckPasses(Test(dense, shaped({Dim::Symbol("n"), 8})));
  CheckAllAre(Kind::kRefused, Test(dense, shaped({2, 3, 8})), "Gemm");
  CheckAllAre(Kind::kNotBuilt, Test(dense, shaped({2, 3})), "dimensions");
  CheckAllAre(Kind::kNotBuilt, Test(Abs(Input("x", HasRank(9))), x),
              "the guard of 'x'");
}

TEST_CASE("the self-test builds each alternative at an opset that has it") {
  const Op dropout("Dropout");
  const Pattern either = OneOf({Call(dropout, {Abs(x)}).With("ratio", 0.25),
                                Call(dropout, {Abs(x), 0.25})});
  const SelfTestReport report =
      Test(Abs(either), either, {.element_types = {kF32}});
  CheckPasses(report);
  CHECK(report.passed == 2);
}

TEST_CASE("the self-test builds lists, attributes and several results") {
  const Pattern parts = Call(ops::kSplit, {x})
                            .With("axis", Captured{"axis"})
                            .With("num_outputs", 2);
  const Pattern joined =
      Call(ops::kConcat, parts.Results(2)).With("axis", Captured{"axis"});
  CheckPasses(Test(joined, x, {.attributes = {{"axis", 1}}}));
  CheckPasses(Test(joined, x));
  CheckAllAre(Kind::kNotBuilt, Test(joined, x, {.attributes = {{"axis", 7}}}),
              "axis");

  const Pattern most = Call(Op("Max"), {Abs(x), Variadic("rest")});
  CheckPasses(Test(Abs(most), most));
  CheckPasses(Test(
      Rule("r").MatchAll({Sqrt(x * x), Abs(-x)}).ReplaceAll({Abs(x), Abs(x)})));
}

TEST_CASE("the self-test uses the target and the backend") {
  CheckAllAre(Kind::kRefused,
              Test(GeluRules()[0], {.opset = 17, .spellings = 1}),
              "needs opset 20");
  const Pattern own = Call(Op("acme", "Abs"), {x});
  CheckAllAre(Kind::kUnchecked, Test(own, Abs(x)), "acme.Abs is not supported");
  auto backend = std::make_shared<KernelTable>(CpuKernels());
  backend->Register(Op("acme", "Abs"), *CpuKernels().Find(Op("Abs")));
  CheckPasses(Test(own, Abs(x), {.backend = backend}));
}

TEST_CASE("the self-test refuses a bad rule or option") {
  CHECK_THAT(ErrorOf(SelfTest(Rule("r").Match(Abs(x)).Replace(w))),
             ContainsSubstring("does not bind"));
  const Rule rule = Rule("r").Match(Abs(Abs(x))).Replace(Abs(x));
  CHECK(ValueOrFail(SelfTest(rule)).ok());
  CHECK_THAT(ErrorOf(SelfTest(rule, {.inputs = {{"y", Type()}}})),
             ContainsSubstring("unknown name 'y'"));
  CHECK_THAT(ErrorOf(SelfTest(rule, {.element_types = {kString}})),
             ContainsSubstring("is not a number"));
  std::vector<Pattern> choices;
  while (choices.size() < 11) choices.push_back(Optional(Abs(x)));
  const Pattern many = Call(Op("Max"), choices);
  CHECK_THAT(ErrorOf(SelfTest(Rule("r").Match(many).Replace(x))),
             ContainsSubstring("over 1024 combinations"));
}

}  // namespace
}  // namespace graphir
