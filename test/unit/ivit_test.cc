// test/command holds the operators to their authors' values. These tests take
// the arithmetic to its limits under the sanitizers, and cover the C++ API.

#include <cmath>
#include <limits>
#include <vector>

#include "graphir/eval/deviation.h"
#include "graphir/eval/evaluator.h"
#include "graphir/onnx/export.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/rewrite.h"
#include "graphir/passes/approximate_ivit.h"
#include "graphir/passes/builtin.h"
#include "lib/ivit/arithmetic.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

Tensor Row(const std::vector<double>& numbers,
           ElementType element = ElementType::kF64) {
  return Tensor::FromDoubles(element, {std::ssize(numbers)}, numbers);
}

constexpr const char* kAllSix = R"(
  graph main(%x: f64[n], %s: f64[], %g: f64[n]) {
    %max, %max_scale = graphir.ShiftMax(%x, %s) {bits = 16}
    %gelu = graphir.ShiftGELU(%x, %s) {bits = 16}
    %norm, %norm_scale = graphir.ILayerNorm(%x, %s, %g, %g)
    %d_max = graphir.ShiftMaxGrad(%g, %x, %s)
    %d_gelu = graphir.ShiftGELUGrad(%g, %x, %s)
    %d_norm, %d_gamma, %d_beta = graphir.ILayerNormGrad(%g, %x, %s, %g, %g)
    return %max, %gelu, %norm, %d_max, %d_gelu, %d_norm, %d_gamma
  })";

TEST_CASE("the I-ViT operators have types") {
  const Module module = ParseOrFail(kAllSix);
  CHECK(ValueNamed(module, "max_scale").type().ToString() == "f64[1]");
  for (const char* name : {"gelu", "norm_scale", "d_max", "d_beta"})
    CHECK(ValueNamed(module, name).type().ToString() == "f64[n]");
}

TEST_CASE("no input overflows the I-ViT operators") {
  const Module module = ParseOrFail(kAllSix);
  const double scale = GENERATE(ivit::kMinShiftScale, 1.0, 1e200);
  const std::vector<double> extremes = {-HUGE_VAL, -32768 * scale, 0, scale,
                                        std::numeric_limits<double>::max()};
  for (const double first : extremes) {
    for (const double rest : extremes) {
      const NamedData results = ValueOrFail(
          Evaluate(module, {{"x", Row({first, rest, rest})},
                            {"s", Tensor::Scalar(ElementType::kF64, scale)},
                            {"g", Row({1, -1e-30, 3})}}));
      for (const auto& [name, result] : results) {
        CAPTURE(name, scale, first, rest);
        CHECK(std::isfinite(result.tensor()->DoubleAt(0)));
      }
    }
  }
}

TEST_CASE("the sums of the widest row fit 64 bits") {
  const ivit::ShiftMax finest(ivit::kMinShiftScale, ivit::kMaxBits);
  constexpr int64_t kMostEach = INT64_MAX / ivit::kMaxWidth;
  CHECK(finest.exp(0) <= kMostEach);
  // The rounded mean adds at most 1/4 to the variance.
  CHECK(ivit::kMaxNormInput * ivit::kMaxNormInput + 1 <= kMostEach);
  CHECK(ivit::ILayerNorm::Root(INT64_MAX) > 0);
}

TEST_CASE("ILayerNorm's mean rounds ties to even") {
  const ivit::ILayerNorm op(1, 4);
  for (int64_t sum = -12; sum <= 12; ++sum)
    CHECK(op.Mean(sum) == std::lrint(sum / 4.0));
}

TEST_CASE("the I-ViT operators come back from ONNX as they were") {
  const std::string bytes = ValueOrFail(ExportOnnx(ParseOrFail(kAllSix)));
  const Module again = ValueOrFail(ImportOnnx(Buffer(bytes)));
  CHECK(again.functions().empty());
  CHECK(ValueOrFail(ExportOnnx(again)) == bytes);
}

TEST_CASE("a deviation has no size where the results cannot be compared") {
  Deviation deviation;
  deviation.Add(Row({3, 4, NAN, HUGE_VAL}), Row({3, 5, NAN, HUGE_VAL}));
  CHECK(deviation.max() == 1);
  CHECK(deviation.rms() == 0.5);
  CHECK(deviation.relative() == 0.2);
  deviation.Add(Row({1}), GENERATE(Row({NAN}), Row({1, 1})));
  CHECK(deviation.max() == HUGE_VAL);
  CHECK(deviation.relative() == HUGE_VAL);
}

TEST_CASE("approximate-ivit takes its range from every set of inputs") {
  Module module = ParseOrFail(R"(
    graph main(%x: f32[n]) {
      %gamma = const f32[3] {1.0, 2.0, 3.0}
      %y = LayerNormalization(%x, %gamma)
      return %y
    })");
  const Pass pass = ApproximateIvit(
      {.calibration = {{{"x", Row({9000, -32767, 400}, ElementType::kF32)}},
                       {{"x", Row({100, 700, -300}, ElementType::kF32)}}}});
  const PassReport report = RunPass(pass, module);
  REQUIRE(report.site_deviations.size() == 1);
  CHECK(report.site_deviations[0].replacement == "ILayerNorm at scale 1");
  CHECK(report.site_deviations[0].deviation.count() == 6);
  CHECK(report.approximated);
  CHECK_FALSE(RunPass(pass, module).approximated);
}

Pass::Result DropSigmoid(Node& node, PassContext& context) {
  if (node.op() != ops::kSigmoid) return false;
  Rewrite rewrite(context, node, "drop");
  rewrite.Replace(node.output(0), node.input(0));
  return rewrite.Commit();
}

TEST_CASE("only a pass that says that it approximates escapes the checks") {
  Module module = ParseOrFail(R"(
    graph main(%x: f32[4]) {
      %y = Sigmoid(%x)
      return %y
    })");
  const Pass drop = Pass::OnEachNode("drop", DropSigmoid);
  const PipelineOptions options{.check = Check::kModel};
  CHECK(RunPass(drop, module, options).checks.failed == 1);

  const Pass outer("outer", [&](PassContext& context) {
    return drop.Approximating().Run(context);
  });
  const PassReport report = RunPass(outer, module, options);
  CHECK(report.approximated);
  CHECK(report.checks.passed + report.checks.failed == 0);
}

TEST_CASE("passes after an approximation are still checked") {
  Module module = ParseOrFail(R"(
    graph main(%x: f32[4]) {
      %a = Sigmoid(%x)
      %y = Tanh(%a)
      return %y
    })");
  const auto wrong = [](Node& node, PassContext&) -> Pass::Result {
    node.set_op(ops::kNeg);
    return true;
  };
  Pipeline pipeline({.check = Check::kModel});
  pipeline.Add(Pass::OnEachNode("drop", DropSigmoid).Approximating());
  pipeline.Add(Pass::OnEachNode("wrong", wrong));
  CHECK_THAT(ErrorOf(pipeline.Run(module)),
             ContainsSubstring("pass wrong changed the model's results"));
}

TEST_CASE("a pass list reads files only through the host") {
  Target target = OnnxTarget();
  target.default_passes = "approximate-ivit{calibration=a.npz}";
  CHECK_THAT(ErrorOf(BuiltinPasses().Parse(target.default_passes, target)),
             ContainsSubstring("no load_arrays"));
  const PassRegistry registry = BuiltinPasses(
      {.load_arrays = [](const std::string&) { return NamedData(); }});
  CHECK(ErrorOf(registry.Parse(target.default_passes, target)) == "OK");
  CHECK_THAT(ErrorOf(registry.Parse("default", target)),
             ContainsSubstring("cannot be among the default passes"));
}

}  // namespace
}  // namespace graphir
