// What a host that links the library can count on.

#include <functional>
#include <memory>
#include <new>
#include <stdexcept>

#include "graphir/eval/evaluator.h"
#include "graphir/ir/clone.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/standard.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/dce.h"
#include "graphir/pattern/rule.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

constexpr std::string_view kNegation =
    "graph main(%x: f32[]) { %dead = Abs(%x) %y = Neg(%x) return %y }";

TEST_CASE("what a host's callback throws comes back as a status") {
  struct Case {
    std::function<void()> raise;
    std::string message;
  };
  const Case each = GENERATE(
      Case{[] { throw std::runtime_error("boom"); }, "exception: boom"},
      Case{[] { throw std::bad_alloc(); }, "out of memory"},
      Case{[] { throw 7; }, "an exception of unknown type"});
  const auto fail = [&](auto&&...) {
    each.raise();
    return absl::InternalError("it did not throw");
  };
  Module module = ParseOrFail(kNegation);

  CHECK(ErrorOf(Pipeline().Add(Pass("mine", fail)).Run(module)) ==
        "mine: " + each.message);
  CHECK(ErrorOf(Pipeline()
                    .Add(EliminateDeadCode())
                    .BeforeEachPass(fail)
                    .Run(module)) == each.message);

  const auto backend = std::make_shared<KernelTable>(CpuKernels());
  backend->Register(ops::kNeg, fail);
  const NamedData inputs = {{"x", Tensor::Scalar(ElementType::kF32, 1)}};
  CHECK(ErrorOf(Evaluate(module, inputs, {.backend = backend})) ==
        each.message);

  const pattern::Pattern x = pattern::Input("x");
  const Rule rule = Rule("mine").Match(-x).Replace(x).Where(
      "anything", [&](const MatchResult&) { return fail().ok(); });
  CHECK(ErrorOf(Explain(rule, module).status) == each.message);
  CHECK(ErrorOf(Pipeline().Add(ApplyRules({rule}, "rules")).Run(module)) ==
        "rules: " + each.message);
}

TEST_CASE("a host's pass takes the name of a built-in one, once") {
  PassRegistry registry = BuiltinPasses();
  const PassInfo mine = {.name = "dce", .create = [](const PassOptions&) {
                           return Pass("mine",
                                       [](PassContext&) { return false; });
                         }};
  CHECK(ErrorOf(registry.Register(mine)) == "OK");
  CHECK(ValueOrFail(registry.Parse("dce", OnnxTarget())).front().name() ==
        "mine");
  CHECK(ErrorOf(registry.Register(mine)) == "pass 'dce' is registered already");
}

TEST_CASE("a clone outlasts changes to its original") {
  Module module = ParseOrFail(kNegation);
  module.limits().rank = 3;
  module.source_files() = {"a.onnx", "a.onnx.data"};
  const std::string text = ToText(module);
  const Module copy = Clone(module);
  REQUIRE(RunPass(EliminateDeadCode(), module).changed);
  CHECK(ToText(copy) == text);
  CHECK(copy.limits().rank == 3);
  CHECK(copy.source_files() == module.source_files());
}

TEST_CASE("checking the model catches a pass that denies its change") {
  const Pass quiet("quiet", [](PassContext& context) {
    ValueNamed(context.module(), "y").producer()->set_op(ops::kRelu);
    return false;
  });
  Module module = ParseOrFail(kNegation);
  CHECK_THAT(ErrorOf(Pipeline({.check = Check::kModel}).Add(quiet).Run(module)),
             ContainsSubstring("pass quiet changed the model's results"));
}

TEST_CASE("an integer scalar keeps all its digits") {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  CHECK(Tensor::Scalar(ElementType::kI64, kOdd).IntAt(0) == kOdd);
}

TEST_CASE("raising the opset of a clone does not need its types") {
  Module clone = Clone(ParseOrFail(R"(opset 18
    graph main(%x: f64[1, 4, 2], %a: f64[2], %b: f64[2]) {
      %negated = Neg(%x)
      %y = GroupNormalization(%negated, %a, %b) {num_groups = 2}
      return %y
    })"));
  REQUIRE(ErrorOf(RaiseOpset(clone, 21)) == "OK");
  CHECK_THAT(ToText(clone), ContainsSubstring("stash_type = 11"));
}

}  // namespace
}  // namespace graphir
