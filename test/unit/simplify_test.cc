#include "graphir/passes/simplify.h"

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ir/builder.h"
#include "graphir/ops/input_shapes.h"
#include "graphir/passes/dce.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

using Cases = std::initializer_list<std::tuple<std::string, std::string>>;

// A graph that returns what `body` calls %y.
std::string GraphOf(std::string_view body) {
  return absl::StrCat(R"(
    graph main(%x: f32[n, 4, 6], %k: i32[n], %flag: bool[],
               %gain: f32[] = f32[] {1.0}) {)",
                      body, " %result = Abs(%y) return %result }");
}

// The operators that are left before the final Abs. Each rewrite must have
// passed its check, and a second run must change nothing.
std::string Left(std::string_view body, const SimplifyOptions& options = {}) {
  Module module = ParseOrFail(GraphOf(body));
  Pipeline pipeline;
  pipeline.Add(Pass::Repeat({Simplify(options), EliminateDeadCode()}));
  const Report report = ValueOrFail(pipeline.Run(module));
  CHECK(report.passes[0].checks.failed == 0);
  CHECK(report.passes[0].checks.unchecked.empty());
  const std::string once = ToText(module);
  ValueOrFail(pipeline.Run(module));
  CHECK(ToText(module) == once);
  std::vector<std::string> names;
  for (const Node& node : module.main().nodes())
    names.push_back(node.op().name());
  names.pop_back();
  return absl::StrJoin(names, " ");
}

void CheckLeft(Cases cases) {
  for (const auto& [body, left] : cases) {
    CAPTURE(body);
    CHECK(Left(body) == left);
  }
}

TEST_CASE("only exact identities go") {
  CheckLeft({
      {"%y = Add(0.0, %x)", ""},
      {"%y = Add(%x, 1e-10)", "Add"},
      {"%y = Sub(0.0, %x)", "Sub"},
      {"%y = Mul(%x, 1.0000001)", "Mul"},
      {"%y = Mul(%x, 0.0)", "Mul"},
      {"%y = Mul(%x, %gain)", "Mul"},
      {"%y = Mul(%x, f32[4, 1] {1, 1, 1, 1})", ""},
      {"%y = Mul(%x, f32[1, 1, 1, 1] {1})", "Mul"},
      {"%y = Mul(%x, f32[2, 1, 1] {1, 1})", "Mul"},
      {"%y = Where(bool[] {true}, %x, %gain)", ""},
      {"%y = Where(bool[] {false}, %x, %gain)", "Where"},
      {"%y = Dropout(%x)", ""},
      {"%y = Dropout(%x, f32[] {0.5}, %flag)", "Dropout"},
      {"%y = Reshape(%x, i64[3] {0, 4, 6})", ""},
      {"%y = Reshape(%x, i64[3] {0, 6, 4})", "Reshape"},
      {"%y = Slice(%x, i64[1] {0}, i64[1] {9}, i64[1] {1})", ""},
      {"%y = Slice(%x, i64[1] {0}, i64[1] {9}, i64[1] {0})", "Slice"},
      {"%y = Slice(%x, i64[1] {-1}, i64[1] {-9}, i64[1] {1}, i64[1] {-1})",
       "Slice"},
  });
}

TEST_CASE("chains merge where no number changes") {
  CheckLeft({
      {"%t = Cast(%x) {to = 11} %y = Cast(%t) {to = 1}", ""},
      {"%t = Cast(%x) {to = 10} %y = Cast(%t) {to = 1}", "Cast Cast"},
      {"%t = Cast(%k) {to = 7} %y = Cast(%t) {to = 6}", ""},
      {"%t = Cast(%k) {to = 1} %y = Cast(%t) {to = 6}", "Cast Cast"},
      {"%t = Cast(%k) {to = 13} %y = Cast(%t) {to = 1}", "Cast Cast"},
      {"%t = Transpose(%x) {perm = [1, 2, 0]}"
       "%y = Transpose(%t) {perm = [2, 0, 1]}",
       ""},
      {"%t = Transpose(%x) {perm = [1, 2, 0]}"
       "%y = Transpose(%t) {perm = [1, 2, 0]}",
       "Transpose"},
      {"%t = Reshape(%x, i64[2] {-1, 24}) %y = Reshape(%t, i64[3] {0, 8, 3})",
       "Reshape"},
      {"%t = Unsqueeze(%x, i64[1] {1}) %y = Squeeze(%t, i64[1] {1})", ""},
      {"%t = Slice(%x, i64[1] {1}, i64[1] {-1}, i64[1] {2})"
       "%y = Slice(%t, i64[1] {1}, i64[1] {99}, i64[1] {-1})",
       "Slice"},
      {"%t = Slice(%x, i64[1] {1}, i64[1] {-1}, i64[1] {0})"
       "%y = Slice(%t, i64[1] {-2}, i64[1] {99}, i64[1] {0})",
       "Slice Slice"},
  });
}

TEST_CASE("folding neither bloats, nor draws numbers, nor dequantises") {
  CheckLeft({
      {"%c = Sqrt(f32[] {4}) %y = Mul(%x, %c)", "Mul"},
      {"%c = Sqrt(%gain) %y = Mul(%x, %c)", "Sqrt Mul"},
      {"%c = ConstantOfShape(i64[2] {6, 8}) %y = MatMul(%x, %c)", "MatMul"},
      {"%c = ConstantOfShape(i64[2] {6, 999}) %y = MatMul(%x, %c)",
       "ConstantOfShape MatMul"},
      {"%c = RandomUniformLike(f32[] {1}) %y = Mul(%x, %c)",
       "RandomUniformLike Mul"},
      {"%c = DequantizeLinear(i8[2] {1, 2}, f32[] {0.5}) %y = Mul(%c, %gain)",
       "DequantizeLinear Mul"},
      {"%c = Cast(i8[2] {1, 2}) {to = 1} %y = Mul(%c, %gain)", "Cast Mul"},
      {"%c = Cast(f32[] {1e20}) {to = 6} %y = Mul(%k, %c)", "Cast Mul"},
  });
}

TEST_CASE("a folded weight does not linger") {
  CheckPass(FoldConstants(), R"(
    graph main(%x: f32[n, 2]) {
      %w = const f32[1, 2] {1.0, 2.0}
      %t = Transpose(%w)
      %y = MatMul(%x, %t)
      return %y
    })",
            R"(
    graph main(%x: f32[n, 2]) {
      %t = const f32[2, 1] {1.0, 2.0}
      %y = MatMul(%x, %t)
      return %y
    })");
}

TEST_CASE("only nodes that must agree are merged") {
  CheckLeft({
      {"%a = Mul(%x, 2.0) %b = Mul(%x, 2.0) %y = Add(%a, %b)", "Mul Add"},
      {"%a = Div(%x, 0.0) %b = Div(%x, -0.0) %y = Add(%a, %b)", "Div Div Add"},
      {"%a = Elu(%x) {alpha = 1.0} %b = Elu(%x) {alpha = 2.0} %y = Add(%a, %b)",
       "Elu Elu Add"},
      {"%a = RandomNormalLike(%x) %b = RandomNormalLike(%x) %y = Add(%a, %b)",
       "RandomNormalLike RandomNormalLike Add"},
      {"%a = acme.Next(%x) %b = acme.Next(%x) %y = Add(%a, %b)",
       "Next Next Add"},
  });
}

TEST_CASE("constants are merged only if type, shape and every byte agree") {
  Module module = ParseOrFail("graph main() {}");
  Graph& graph = module.main();
  std::vector<double> numbers(1000, 1);
  const auto add = [&](ElementType type, std::vector<int64_t> dims) {
    Value& constant =
        graph.AddConstant(Tensor::FromDoubles(type, std::move(dims), numbers));
    graph.AddOutput(*Builder(graph).Call(Op("Abs"), {&constant}));
  };
  add(ElementType::kF32, {1000});
  add(ElementType::kF32, {1000});
  add(ElementType::kF32, {10, 100});
  add(ElementType::kI32, {1000});
  numbers[500] = 2;
  add(ElementType::kF32, {1000});
  const PassReport report = RunPass(EliminateCommonSubexpressions(), module);
  CHECK(report.counters == std::map<std::string, int64_t>{{"cse.constant", 1}});
}

TEST_CASE("shape arithmetic gives way to what inference knows") {
  const std::string sizes = R"(
    %shape = Shape(%x)
    %n = Gather(%shape, i64[1] {0})
    %four = Gather(%shape, i64[1] {1})
    %six = Gather(%shape, i64[1] {2})
    %all = Mul(%four, %six))";
  CheckLeft({
      {sizes + "%to = Concat(%n, %all) {axis = 0} %y = Reshape(%x, %to)",
       "Reshape"},
      {sizes + "%to = Concat(%all, %n) {axis = 0} %y = Reshape(%x, %to)",
       "Reshape"},
      {sizes + "%y = Mul(%n, %all)", "Shape Gather Mul"},
      {sizes + "%r = Relu(%x) %again = Shape(%r) %y = Add(%shape, %again)",
       "Shape Add"},
  });
}

TEST_CASE("a symbol that two inputs share is not taken for one size") {
  CheckUnchanged(Simplify(), R"(
    graph main(%past: f32[length], %new: f32[length]) {
      %a = Shape(%past)
      %b = Shape(%new)
      %y = Sub(%a, %b)
      return %y
    })");
}

TEST_CASE("an If with a known condition gives way to its branch") {
  const std::string branches = R"(
    {then_branch = graph a() { %t = Relu(%x) %u = Mul(%t, 1.0) return %u },
     else_branch = graph b() { %e = Neg(%x) return %e }})";
  CheckLeft({
      {"%y = If(bool[] {true})" + branches, "Relu"},
      {"%s = Shape(%x) {start = 2} %c = Equal(%s, i64[1] {1}) %y = If(%c)" +
           branches,
       "Neg"},
      {"%y = If(%flag)" + branches, "If"},
  });
}

TEST_CASE("BatchNormalization folds into a layer that only it uses") {
  const std::string conv = R"(
    %w = const f32[2, 4, 1] {1, 2, 3, 4, 5, 6, 7, 8}
    %p = const f32[2] {0.5, 2}
    %c = Conv(%x, %w))";
  CheckLeft({
      {conv + "%y = BatchNormalization(%c, %p, %p, %p, %p)", "Conv"},
      {conv + "%b = BatchNormalization(%c, %p, %p, %p, %p) %y = Add(%b, %c)",
       "Conv BatchNormalization Add"},
      {conv + "%y, %mean, %var = BatchNormalization(%c, %p, %p, %p, %p)"
              "{training_mode = 1}",
       "Conv BatchNormalization"},
  });
}

TEST_CASE("a step of simplify can be turned off") {
  CHECK(Left("%y = Mul(%x, 1.0)", {.identities = false}) == "Mul");
}

TEST_CASE("simplify reaches regions, and keeps what they capture") {
  CheckPass(Simplify(), R"(
    graph main(%x: f32[2], %c: bool[]) {
      %same = Mul(%x, 1.0)
      %y = If(%c) {
        then_branch = graph a() { %t = Add(%same, 0.0) %u = Relu(%t) return %u },
        else_branch = graph b() { %e = Identity(%same) return %e }}
      return %y
    })",
            R"(
    graph main(%x: f32[2], %c: bool[]) {
      %y = If(%c) {
        then_branch = graph a() { %u = Relu(%x) return %u },
        else_branch = graph b() { %e = Identity(%x) return %e }}
      return %y
    })");
}

TEST_CASE("a fixed input shape binds its symbols everywhere") {
  Module module = ParseOrFail(R"(
    graph main(%a: f32[n, 4], %b: f32[n, m]) {
      %y = Concat(%a, %a) {axis = 0}
      return %y: f32[rows, 4]
    })");
  const std::string before = ToText(module);
  CHECK(ErrorOf(FixInputShapes(module, {{"a", {2, 5}}})) ==
        "input \"a\" is f32[n, 4], not f32[2, 5]");
  CHECK_THAT(ErrorOf(FixInputShapes(module, {{"c", {2}}})),
             ContainsSubstring("input"));
  CHECK(ToText(module) == before);
  CHECK(ErrorOf(FixInputShapes(module, {{"a", {2, 4}}})) == "OK");
  CHECK(ValueNamed(module, "b").type().ToString() == "f32[2, m]");
  CHECK_THAT(ToText(module), ContainsSubstring("return %y: f32[4, 4]"));
}

}  // namespace
}  // namespace graphir
