#include "graphir/passes/fuse_norm.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// Each computes %y from %x, the scale %w and the bias %b. Every float type
// holds the epsilon exactly.
constexpr std::string_view kLayerNorm = R"(
  %mean = ReduceMean(%x, i64[1] {-1}) %d = Sub(%x, %mean)
  %square = Mul(%d, %d) %var = ReduceMean(%square, i64[1] {-1})
  %sum = Add(%var, 0.125) %root = Sqrt(%sum) %unit = Div(%d, %root)
  %scaled = Mul(%unit, %w) %y = Add(%scaled, %b))";
constexpr std::string_view kRmsNorm = R"(
  %square = Mul(%x, %x) %mean = ReduceMean(%square, i64[1] {-1})
  %sum = Add(%mean, 0.125) %root = Sqrt(%sum) %unit = Div(%x, %root)
  %y = Mul(%unit, %w))";
constexpr std::string_view kFusedLayerNorm =
    " %y = LayerNormalization(%x, %w, %b) {axis = -1, epsilon = 0.125}";
constexpr std::string_view kFusedRmsNorm =
    " %y = RMSNormalization(%x, %w) {axis = -1, epsilon = 0.125}";

struct NormGraph {
  std::string type = "f32[n, 4]";
  std::string parameter = "f32[4]";
  int opset = 23;
  std::string results = "%y";

  std::string operator()(std::string_view body) const {
    return absl::StrCat("opset ", opset, " graph g(%x: ", type,
                        ", %w: ", parameter, ", %b: ", parameter, ") {", body,
                        " return ", results, "}");
  }
};

std::string RmsNormWith(std::string_view from, std::string_view to) {
  return absl::StrReplaceAll(kRmsNorm, {{from, to}});
}

std::string NormMiss(std::string_view text) {
  const PassReport report = CheckUnchanged(FuseNorm(), text, {.explain = true});
  REQUIRE(report.near_misses.size() == 1);
  return report.near_misses[0].ToString();
}

std::string NormRefusal(const NormGraph& g, std::string_view body,
                        const Target& target = OnnxTarget()) {
  const PassReport report =
      CheckUnchanged(FuseNorm(), g(body), {.target = target, .explain = true});
  REQUIRE(report.refusals.size() == 1);
  return report.refusals[0].ToString();
}

TEST_CASE("fuse-norm fuses each norm in each type") {
  const std::string element = GENERATE("f32", "f16", "bf16");
  const NormGraph g{element + "[n, 4]", element + "[4]"};
  CheckPass(FuseNorm(), g(kLayerNorm), g(kFusedLayerNorm));
  CHECK(CheckPass(FuseNorm(), g(kRmsNorm), g(kFusedRmsNorm)).checks.passed ==
        1);
}

TEST_CASE("fuse-norm fuses TensorFlow's two layer norms") {
  const NormGraph g{"f32[2, 4]"};
  CheckPass(FuseNorm(), g(R"(
      %mean = ReduceMean(%x, i64[1] {-1}) %d = Sub(%x, %mean)
      %square = Mul(%d, %d) %var = ReduceMean(%square, i64[1] {-1})
      %sum = Add(%var, 0.125) %root = Sqrt(%sum) %k = Div(%w, %root)
      %xk = Mul(%x, %k) %mk = Mul(%mean, %k) %shift = Sub(%b, %mk)
      %y = Add(%xk, %shift))"),
            g(kFusedLayerNorm));
  CheckPass(FuseNorm(), g(R"(
      %rows = Reshape(%x, i64[4] {1, 2, 4, 1})
      %mean = ReduceMean(%rows, i64[3] {0, 2, 3}) %d = Sub(%rows, %mean)
      %sum = ReduceSumSquare(%d, i64[3] {0, 2, 3}) {keepdims = 0}
      %var = Mul(%sum, 0.25) %flat = Squeeze(%mean, i64[3] {0, 2, 3})
      %standard = BatchNormalization(
          %rows, f32[2] {1, 1}, f32[2] {0, 0}, %flat, %var) {epsilon = 0.125}
      %unit = Reshape(%standard, i64[2] {2, 4})
      %scaled = Mul(%unit, %w) %y = Add(%scaled, %b))"),
            g(kFusedLayerNorm));
}

TEST_CASE("fuse-norm transposes a layer norm over the channels") {
  const NormGraph g{"f32[n, 4, 3, 3]", "f32[4, 1, 1]"};
  CheckPass(FuseNorm(), g(absl::StrReplaceAll(kLayerNorm, {{"{-1}", "{1}"}})),
            g(R"(
      %0 = Transpose(%x) {perm = [0, 2, 3, 1]}
      %1 = Squeeze(%w, i64[2] {1, 2}) %2 = Squeeze(%b, i64[2] {1, 2})
      %3 = LayerNormalization(%0, %1, %2) {axis = -1, epsilon = 0.125}
      %y = Transpose(%3) {perm = [0, 3, 1, 2]})"));
}

TEST_CASE("fuse-norm gives the operator no empty rows of a dynamic size") {
  const NormGraph g{"f32[n, c]", "f32[c]"};
  CheckPass(FuseNorm(), g(kRmsNorm), g(R"(
      %0 = Shape(%x) {start = -1} %1 = Max(%0, i64[] {1})
      %2 = Concat(i64[1] {-1}, %1) {axis = 0} %3 = Reshape(%x, %2)
      %4 = Shape(%3) {start = -1} %5 = ConstantOfShape(%4) {value = f32[1] {1}}
      %6 = RMSNormalization(%3, %5) {axis = -1, epsilon = 0.125}
      %7 = Shape(%x) %unit = Reshape(%6, %7) {allowzero = 1}
      %y = Mul(%unit, %w))"));
}

TEST_CASE("fuse-norm leaves out a scale that it cannot absorb") {
  // It differs between rows, or the unscaled result has another use.
  const NormGraph g = GENERATE(NormGraph{.parameter = "f32[n, 4]"},
                               NormGraph{.results = "%y, %unit"});
  CheckPass(FuseNorm(), g(kRmsNorm), g(R"(
      %unit = RMSNormalization(%x, f32[4] {1, 1, 1, 1})
          {axis = -1, epsilon = 0.125}
      %y = Mul(%unit, %w))"));
}

TEST_CASE("fuse-norm stays in float16 between Casts if that holds the scale") {
  const auto cast = [](std::string_view body) {
    return absl::StrCat("opset 23 graph g(%in: f16[n, 2]) {", body,
                        " %out = Cast(%y) {to = 10} return %out }");
  };
  const std::string widen = "%x = Cast(%in) {to = 1}";
  CheckPass(FuseNorm(), cast(widen + RmsNormWith("%w", "f32[2] {2, 3}")),
            cast(R"(
      %0 = RMSNormalization(%in, f16[2] {2, 3}) {axis = -1, epsilon = 0.125}
      %y = Cast(%0) {to = 1})"));
  CheckPass(FuseNorm(), cast(widen + RmsNormWith("%w", "f32[2] {2, 0.1}")),
            cast(widen + R"(
      %y = RMSNormalization(%x, f32[2] {2, 0.1})
          {axis = -1, epsilon = 0.125})"));
}

TEST_CASE("fuse-norm keeps an intermediate that is used elsewhere") {
  const NormGraph g{.results = "%y, %d"};
  CheckPass(
      FuseNorm(), g(kLayerNorm),
      g(absl::StrCat("%mean = ReduceMean(%x, i64[1] {-1}) %d = Sub(%x, %mean)",
                     kFusedLayerNorm)));
}

TEST_CASE("fuse-norm works in regions and functions") {
  const auto nested = [](std::string_view region, std::string_view function) {
    return absl::StrCat(R"(
        opset 23 graph g(%x: f32[2, 4], %w: f32[4], %b: f32[4], %flag: bool[]) {
          %t = If(%flag) {else_branch = graph a() { return %x },
                          then_branch = graph b() {)",
                        region, R"( return %y }}
          %r = local.F(%t, %w) return %r }
        function local.F opset 23 (%x: f32[2, 4], %w: f32[4]) {)",
                        function, " return %y }");
  };
  CheckPass(FuseNorm(), nested(kLayerNorm, kRmsNorm),
            nested(kFusedLayerNorm, kFusedRmsNorm));
}

TEST_CASE("fuse-norm names what stopped it") {
  const NormGraph g;
  CHECK(NormMiss(g(RmsNormWith("{-1}", "{0}"))) ==
        "%y: expected a mean over the last axes, found otherwise");
  CHECK(NormMiss(g(RmsNormWith("Mul(%x, %x)", "Pow(%x, 4)"))) ==
        "%square: expected a product of 2 factors, found Pow");
  CHECK(NormMiss(NormGraph{"f64[n, 4]", "f64[4]"}(kRmsNorm)) ==
        "%x: expected a tensor of f32 or f16 or bf16, found f64[n, 4]");
  CHECK(NormRefusal(g, RmsNormWith("Add(%mean, 0.125) %root = Sqrt(%sum)",
                                   "Sqrt(%mean) %root = Add(%sum, 0.125)")) ==
        "1 normalisation site adds epsilon outside the root, as no operator "
        "does");
}

TEST_CASE("fuse-norm leaves an unbiased variance") {
  const std::string unbiased = absl::StrReplaceAll(
      kLayerNorm,
      {{"%var = ReduceMean(%square, i64[1] {-1})",
        "%total = ReduceSum(%square, i64[1] {-1}) %var = Div(%total, 3)"}});
  CheckUnchanged(FuseNorm(), NormGraph{}(unbiased));
}

TEST_CASE("fuse-norm writes ONNX Runtime's RMS norm only below opset 23") {
  const PipelineOptions options{
      .target = GENERATE(OnnxRuntimeTarget(), WebGpuTarget())};
  CheckPass(FuseNorm(), NormGraph{}(kRmsNorm), NormGraph{}(kFusedRmsNorm),
            options);
  const NormGraph g{.opset = 18};
  CheckPass(FuseNorm(), g(kLayerNorm), g(kFusedLayerNorm),
            {.target = OnnxRuntimeTarget()});
  CheckPass(FuseNorm(), g(kLayerNorm), g(R"(
      %0 = ReduceMean(%x, i64[1] {1}) %1 = Sub(%x, %0)
      %y = LayerNormalization(%1, %w, %b) {axis = -1, epsilon = 0.125})"),
            {.target = WebGpuTarget()});
  CheckPass(FuseNorm(), g(kRmsNorm), g(R"(
      %y = com.microsoft.SkipSimplifiedLayerNormalization(%x, %x, %w)
          {epsilon = 0.5})"),
            options);
  CHECK_THAT(
      NormRefusal(g, RmsNormWith("Mul(%x, %x)", "Pow(%x, 2)"), options.target),
      ContainsSubstring(
          "1 RMSNorm site would be slower than ONNX Runtime's own"));
}

TEST_CASE("fuse-norm says why a target cannot have it") {
  const std::string axes_as_attribute =
      absl::StrReplaceAll(kLayerNorm, {{", i64[1] {-1})", ") {axes = [-1]}"}});
  CHECK(NormRefusal({.opset = 16}, axes_as_attribute) ==
        "1 LayerNorm site needs opset 17: pass --opset 17");
  CHECK(NormRefusal({.opset = 22}, kRmsNorm) ==
        "1 RMSNorm site needs opset 23: pass --opset 23");
  CHECK(
      NormRefusal({"f16[n, 4]", "f16[4]", 18}, kRmsNorm, OnnxRuntimeTarget()) ==
      "1 RMSNorm site needs opset 23: pass --opset 23");
  CHECK(NormRefusal({"bf16[n, 4]", "bf16[4]"}, kRmsNorm, OnnxRuntimeTarget()) ==
        "1 RMSNorm site needs RMSNormalization for bf16, which onnxruntime "
        "lacks");
}

}  // namespace
}  // namespace graphir
