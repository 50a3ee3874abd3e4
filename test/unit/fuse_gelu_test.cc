#include "graphir/passes/fuse_gelu.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// Each computes %y from %x.
constexpr std::string_view kErf = R"(
  %scaled = Div(%x, 1.4142135) %erf = Erf(%scaled) %gate = Add(%erf, 1)
  %half = Mul(0.5, %gate) %y = Mul(%x, %half))";
constexpr std::string_view kTanh = R"(
  %cube = Pow(%x, 3) %term = Mul(%cube, 0.044715) %sum = Add(%x, %term)
  %scaled = Mul(%sum, 0.7978846) %tanh = Tanh(%scaled) %gate = Add(%tanh, 1)
  %half = Mul(%x, 0.5) %y = Mul(%half, %gate))";
constexpr std::string_view kQuick =
    "%scaled = Mul(%x, 1.702) %gate = Sigmoid(%scaled) %y = Mul(%x, %gate)";

std::string Model(std::string_view body, std::string_view type = "f32[n, 8]",
                  int opset = 24, std::string_view results = "%y") {
  return absl::StrCat("opset ", opset, " graph g(%x: ", type, ", %z: ", type,
                      ") {", body, " return ", results, "}");
}

std::string Respelt(std::string_view body, std::string_view from,
                    std::string_view to) {
  return absl::StrReplaceAll(body, {{from, to}});
}

std::string OnlyMiss(std::string_view text) {
  const PassReport report = CheckUnchanged(FuseGelu(), text, {.explain = true});
  REQUIRE(report.near_misses.size() == 1);
  return report.near_misses[0].ToString();
}

std::string OnlyRefusal(std::string_view text, const Target& target) {
  const PassReport report =
      CheckUnchanged(FuseGelu(), text, {.target = target, .explain = true});
  CHECK(report.near_misses.empty());
  REQUIRE(report.refusals.size() == 1);
  return report.refusals[0].ToString();
}

TEST_CASE("fuse-gelu fuses each form in each type") {
  const std::string type = GENERATE("f32[n, 8]", "f16[8]", "bf16[*]");
  CheckPass(FuseGelu(), Model(kErf, type), Model("%y = Gelu(%x)", type));
  CheckPass(FuseGelu(), Model(kTanh, type),
            Model(R"(%y = Gelu(%x) {approximate = "tanh"})", type));
  CheckPass(FuseGelu(), Model(kQuick, type),
            Model("%y = Swish(%x) {alpha = 1.702}", type));
}

TEST_CASE("fuse-gelu passes its numeric check in each type") {
  const std::string type =
      GENERATE("f32[n, 8]", "f16[]", "bf16[*]", "f16[64, 4096, 4096]");
  Module module = ParseOrFail(Model(GENERATE(kErf, kTanh, kQuick), type));
  CHECK(RunPass(FuseGelu(), module).checks.passed == 1);
}

TEST_CASE("fuse-gelu fuses formulas that were multiplied out") {
  CheckPass(FuseGelu(), Model(R"(
      %square = Mul(%x, %x) %p = Mul(%square, 0.035677408) %q = Add(%p, 0.7978846)
      %inner = Mul(%x, %q) %tanh = Tanh(%inner)
      %half = Mul(%x, 0.5) %part = Mul(%half, %tanh) %y = Add(%half, %part))"),
            Model(R"(%y = Gelu(%x) {approximate = "tanh"})"));
}

TEST_CASE("fuse-gelu reads constants that an exporter left unfolded") {
  CheckPass(FuseGelu(),
            Model("%two = Constant() {value_int = 2} %like = CastLike(%two, "
                  "%x) %root = Sqrt(%like)" +
                  Respelt(kErf, "1.4142135", "%root")),
            Model("%y = Gelu(%x)"));
}

TEST_CASE("fuse-gelu keeps a gate that is grouped into the formula") {
  CheckPass(FuseGelu(),
            Model("%gated = Mul(%z, %x)" +
                  Respelt(kErf, "Mul(%x, %half)", "Mul(%gated, %half)")),
            Model("%0 = Gelu(%x) %y = Mul(%0, %z)"));
}

TEST_CASE("fuse-gelu keeps an intermediate that is used elsewhere") {
  CheckPass(
      FuseGelu(), Model(kErf, "f32[8]", 20, "%y, %erf"),
      Model("%scaled = Div(%x, 1.4142135) %erf = Erf(%scaled) %y = Gelu(%x)",
            "f32[8]", 20, "%y, %erf"));
}

TEST_CASE("fuse-gelu works in regions and functions") {
  const auto nested = [](std::string_view body) {
    return absl::StrCat(
        "graph g(%start: f32[8], %n: i64[]) { %last = Loop(%n, _, %start) "
        "{body = graph body(%i, %go, %x: f32[8]) {",
        body,
        " return %go, %y }} %r = local.F(%last) return %r } function "
        "local.F(%x: f32[8]) {",
        body, " return %y }");
  };
  CheckPass(FuseGelu(), nested(kErf), nested("%y = Gelu(%x)"));
}

TEST_CASE("fuse-gelu keeps the precision that Casts round it ask for") {
  const auto cast = [](std::string_view body) {
    return absl::StrCat("graph g(%in: f16[8]) { %x = Cast(%in) {to = 1}", body,
                        " %out = Cast(%y) {to = 10} return %out }");
  };
  CheckPass(FuseGelu(), cast(kErf), cast("%y = Gelu(%x)"));
}

TEST_CASE("fuse-gelu looks through Casts within the formula") {
  const std::string wide_erf = Respelt(kErf, "%erf = Erf(%scaled)",
                                       "%up = Cast(%scaled) {to = 1} %wide = "
                                       "Erf(%up) %erf = Cast(%wide) {to = 10}");
  CheckPass(FuseGelu(), Model(wide_erf, "f16[8]"),
            Model("%y = Gelu(%x)", "f16[8]"));
  // PyTorch's autocast runs Pow, and all that follows it, in float32.
  CheckPass(
      FuseGelu(),
      Model(R"(
      %half = Mul(%x, 0.5) %x1 = Cast(%x) {to = 1} %cube = Pow(%x1, 3) %term = Mul(%cube, 0.044715)
      %x2 = Cast(%x) {to = 1} %sum = Add(%x2, %term) %scaled = Mul(%sum, 0.7978846)
      %tanh = Tanh(%scaled) %gate = Add(%tanh, 1) %wide = Cast(%half) {to = 1} %y = Mul(%wide, %gate))",
            "bf16[8]"),
      Model(R"(%0 = Cast(%x) {to = 1} %y = Gelu(%0) {approximate = "tanh"})",
            "bf16[8]"));
}

TEST_CASE("fuse-gelu leaves a Cast that loses precision") {
  const std::string narrow =
      Respelt(kErf, "%erf = Erf(%scaled)",
              "%down = Cast(%scaled) {to = 10} %narrow = "
              "Erf(%down) %erf = Cast(%narrow) {to = 1}");
  CHECK_THAT(OnlyMiss(Model(narrow)),
             ContainsSubstring("expected no less precision"));
  CheckUnchanged(FuseGelu(), Model(Respelt(narrow, "to = 10", "to = 6")));
}

TEST_CASE("fuse-gelu names what stopped it") {
  CHECK(OnlyMiss(Model(Respelt(kErf, "1.4142135", "1.5"))) ==
        "%scaled: expected scale 0.707107, found 0.666667");
  CHECK(OnlyMiss(Model(Respelt(kErf, "0.5", "0.6"))) ==
        "%y: expected scale 0.5, found 0.6");
  CHECK(OnlyMiss(Model(Respelt(kErf, "%erf, 1", "%erf, 2"))) ==
        "%gate: expected the constant 1, found 2");
  CHECK(OnlyMiss(Model(Respelt(kErf, "Mul(%x,", "Mul(%z,"))) ==
        "%y: expected %x again, found %z");
  CHECK(OnlyMiss(Model(Respelt(kTanh, "0.044715", "0.05"))) ==
        "%sum: expected scale 0.044715, found 0.05");
  CHECK(OnlyMiss(Model(kErf, "f64[8]")) ==
        "%x: expected a tensor of f32 or f16 or bf16, found f64[8]");
  CHECK(
      OnlyMiss(Model(Respelt(kErf, "0.5", "f32[1, 1, 1] {0.5}"))) ==
      "%y: expected constants that do not raise the rank, found one of rank 3");
}

TEST_CASE("fuse-gelu has nothing to say about a recurrent cell") {
  const PassReport report = CheckUnchanged(FuseGelu(), Model(R"(
      %pre = Add(%x, %z) %u = Sigmoid(%pre) %r = Mul(%u, %z) %s = Add(%x, %r) %n = Tanh(%s)
      %d = Sub(%z, %n) %m = Mul(%u, %d) %y = Add(%n, %m))"),
                                           {.explain = true});
  CHECK(report.near_misses.empty());
}

TEST_CASE("fuse-gelu does not take an input's default for a constant") {
  CheckUnchanged(FuseGelu(),
                 absl::StrCat("graph g(%x: f32[8], %k: f32[] = f32[] {0.5}) {",
                              Respelt(kErf, "0.5", "%k"), " return %y }"));
}

TEST_CASE("fuse-gelu writes ONNX Runtime's operators below opset 20") {
  const PipelineOptions options{
      .target = GENERATE(OnnxRuntimeTarget(), WebGpuTarget())};
  const auto check = [&](std::string_view body, std::string_view fused) {
    CheckPass(FuseGelu(), Model(body, "f16[8]", 17), Model(fused, "f16[8]", 17),
              options);
  };
  check(kErf, "%y = com.microsoft.Gelu(%x)");
  check(kTanh, "%y = com.microsoft.FastGelu(%x)");
  check(kQuick, "%y = com.microsoft.QuickGelu(%x) {alpha = 1.702}");
}

TEST_CASE("fuse-gelu names the remedy where the target cannot say it") {
  const std::string two =
      absl::StrCat(kErf, Respelt(Respelt(kTanh, "%", "%b"), "%bx", "%y"),
                   " %gated = Mul(%by, %z)");
  CHECK(OnlyRefusal(Model(two, "f32[8]", 18, "%gated"), OnnxTarget()) ==
        "2 GELU sites need opset 20: pass --opset 20 or --target onnxruntime");
  CHECK(OnlyRefusal(Model(kQuick, "f32[8]", 20), OnnxTarget()) ==
        "1 QuickGELU site needs opset 24: pass --opset 24 or --target "
        "onnxruntime");
  CHECK(OnlyRefusal(Model(kErf, "bf16[8]"), WebGpuTarget()) ==
        "1 GELU site needs Gelu for bf16, which webgpu lacks");
  CHECK_THAT(OnlyRefusal(Model(kTanh, "f32[]", 17), OnnxRuntimeTarget()),
             ContainsSubstring("FastGelu refuses a scalar"));
}

}  // namespace
}  // namespace graphir
