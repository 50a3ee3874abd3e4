// Wrong rewrites are planted, and each must be stopped and named.

#include <memory>
#include <numbers>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/pattern/rule.h"
#include "test/unit/operands.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

std::string TypedGraph(std::string_view type, std::string_view body) {
  return absl::StrCat("opset 20 graph g(%x: ", type, ", %w: ", type, ") {",
                      body, " return %y }");
}

void CheckStopped(const Pattern& from, const Pattern& to,
                  std::string_view text) {
  const PassReport report = CheckUnchanged(
      ApplyRules({Rule("planted").Match(from).Replace(to)}), text);
  CHECK(report.checks.failed == 1);
  REQUIRE(report.refusals.size() == 1);
  CHECK_THAT(
      report.refusals[0].reason,
      ContainsSubstring("of rule planted at") && ContainsSubstring(" gives "));
}

CheckCounts Counts(const Pattern& from, const Pattern& to,
                   std::string_view text, const PipelineOptions& options = {}) {
  Module module = ParseOrFail(text);
  return RunPass(ApplyRules({Rule("r").Match(from).Replace(to)}), module,
                 options)
      .checks;
}

TEST_CASE("the check tells the tanh GELU from the erf one") {
  const std::string text =
      TypedGraph(GENERATE("f32[n, 8]", "f16[n, 8]", "f16[]"), R"(
      %s = Div(%x, 1.4142135) %e = Erf(%s) %g = Add(%e, 1) %h = Mul(0.5, %g) %y = Mul(%x, %h))");
  CheckStopped(0.5 * x * (1 + Erf(x / std::numbers::sqrt2)),
               Gelu(x).With("approximate", "tanh"), text);
}

TEST_CASE("the check stops a wrong axis") {
  const auto softmax = [](int axis) {
    return Call(Op("Softmax"), {x}).With("axis", axis);
  };
  CheckStopped(softmax(0), softmax(1),
               TypedGraph(GENERATE("f32[4, 4]", "f32[?, ?]", "f32[*]"),
                          "%y = Softmax(%x) {axis = 0}"));
}

TEST_CASE("the check stops a dropped broadcast") {
  CheckStopped(x + w - w, x,
               "graph g(%x: f32[1, 8], %w: f32[?, 8]) { %s = Add(%x, %w) %y = "
               "Sub(%s, %w) return %y }");
}

TEST_CASE("the check stops swapped operands") {
  const Op matmul("MatMul");
  CheckStopped(Call(matmul, {x, w}), Call(Op("Gemm"), {w, x}),
               TypedGraph("f32[3, 3]", "%y = MatMul(%x, %w)"));
}

TEST_CASE("the check sees negative inputs") {
  CheckStopped(Call(Op("Relu"), {x}), Call(Op("Abs"), {x}),
               TypedGraph("f32[2]", "%y = Relu(%x)"));
}

TEST_CASE("a rewrite that is right only for its weights passes") {
  const std::string text =
      TypedGraph("f32[2]", "%c = const f32[2] {1, 1} %y = Div(%x, %c)");
  CHECK(Counts(x / Input("c", IsConstant()), x, text).passed == 1);
}

TEST_CASE("a procedural rewrite is checked with the nodes between its inputs") {
  const Pass skip_two = Pass::OnEachNode(
      "skip", [](Node& node, PassContext& context) -> Pass::Result {
        const Node* inner = node.input(0)->producer();
        if (!inner) return false;
        Rewrite rewrite(context, node, "skip");
        rewrite.Replace(node.output(0), inner->input(0));
        return rewrite.Commit();
      });
  CHECK(CheckPass(skip_two, TypedGraph("f32[2]", "%n = Neg(%x) %y = Neg(%n)"),
                  "opset 20 graph g(%x: f32[2], %w: f32[2]) { return %x as y }")
            .checks.passed == 1);
  CHECK(CheckUnchanged(skip_two,
                       TypedGraph("f32[2]", "%n = Abs(%x) %y = Neg(%n)"))
            .checks.failed == 1);
}

TEST_CASE(
    "what cannot be run is applied on request, and counted as unchecked") {
  const Pattern own = Call(Op("acme", "Neg"), {x});
  const std::string text =
      TypedGraph("f32[2]", "%a: f32[2] = acme.Other(%x) %y = acme.Neg(%a)");
  const CheckCounts counts = Counts(own, -x, text, {.require_checked = false});
  REQUIRE(counts.num_unchecked() == 1);
  CHECK_THAT(counts.unchecked.begin()->first,
             ContainsSubstring("operator acme.Neg is not supported"));

  // The model's other operator needs no kernel.
  auto backend = std::make_shared<KernelTable>(CpuKernels());
  backend->Register(Op("acme", "Neg"), *CpuKernels().Find(ops::kNeg));
  CHECK(Counts(own, -x, text, {.backend = backend}).passed == 1);
  CHECK(Counts(own, Erf(x), text, {.backend = backend}).failed == 1);
}

TEST_CASE("a rewrite that is right only for its large size passes") {
  const CheckCounts counts =
      Counts(Call(Op("ReduceMean"), {x}), Call(Op("ReduceSum"), {x}) / 32768,
             TypedGraph("f32[32768]", "%y = ReduceMean(%x)"));
  CHECK(counts.passed == 1);
  CHECK(counts.failed == 0);
}

TEST_CASE("an identical site is not run again") {
  int runs = 0;
  auto backend = std::make_shared<KernelTable>(CpuKernels());
  backend->Register(Op("Abs"), [&](KernelContext& context) {
    ++runs;
    return (*CpuKernels().Find(Op("Abs")))(context);
  });
  const Pattern from = Sqrt(x * x);
  const Pattern to = Call(Op("Abs"), {x});
  Counts(from, to, TypedGraph("f32[200]", "%a = Mul(%x, %x) %y = Sqrt(%a)"),
         {.backend = backend});
  const int for_one = std::exchange(runs, 0);
  const std::string two = TypedGraph(
      "f32[200]",
      "%a = Mul(%x, %x) %b = Sqrt(%a) %c = Mul(%b, %b) %y = Sqrt(%c)");
  CHECK(Counts(from, to, two, {.backend = backend}).passed == 2);
  CHECK(runs == for_one);
}

TEST_CASE(
    "checking the model names the pass and the first value that changed") {
  Module module = ParseOrFail(
      TypedGraph("f32[n]", "%a = Exp(%x) %b = Relu(%w) %y = Add(%a, %b)"));
  Pipeline pipeline({.check = Check::kModel});
  pipeline.Add(Pass("harmless", [](PassContext&) { return true; }));
  pipeline.Add(Pass("by-hand", [](PassContext& context) {
    ValueNamed(context.module(), "b").producer()->set_op(Op("Abs"));
    return true;
  }));
  const absl::Status status = pipeline.Run(module).status();
  CHECK(absl::IsDataLoss(status));
  CHECK_THAT(ErrorOf(status),
             ContainsSubstring("pass by-hand changed") &&
                 ContainsSubstring("first to diverge: %b, from Abs"));
}

}  // namespace
}  // namespace graphir
