#include "graphir/passes/fuse_attention.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// Each computes %y from %q, %k and %v, of [batch, head, position, channel].
constexpr std::string_view kAttentionFormula = R"(
  %kt = Transpose(%k) {perm = [0, 1, 3, 2]} %qk = MatMul(%q, %kt)
  %s = Mul(%qk, 0.25) %w = Softmax(%s) {axis = -1} %y = MatMul(%w, %v))";
constexpr std::string_view kFusedAttention =
    " %y = Attention(%q, %k, %v) {scale = 0.25}";

struct AttentionGraph {
  std::string type = "f32[2, 4, 6, 8]";
  std::string mask = "f32[2, 1, 6, 6]";
  int opset = 23;
  std::string results = "%y";

  std::string operator()(std::string_view body) const {
    return absl::StrCat("opset ", opset, " graph g(%q: ", type, ", %k: ", type,
                        ", %v: ", type, ", %m: ", mask, ") {", body, " return ",
                        results, "}");
  }
};

std::string AttentionWith(std::string_view from, std::string_view to) {
  return absl::StrReplaceAll(kAttentionFormula, {{from, to}});
}

// The formula with `call`, which reads the scores %s, before its Softmax.
std::string MaskedAttention(std::string_view call) {
  return AttentionWith("%w = Softmax(%s)",
                       absl::StrCat("%t = ", call, " %w = Softmax(%t)"));
}

// `body` on operands of [batch, position, 32] that are cut into four heads.
std::string InFourHeads(std::string_view body) {
  constexpr std::string_view kCut = R"(
      %X4 = Reshape(%X, i64[4] {0, 0, 4, 8})
      %Xh = Transpose(%X4) {perm = [0, 2, 1, 3]})";
  std::string text;
  for (const std::string_view name : {"q", "k", "v"})
    text += absl::StrReplaceAll(kCut, {{"X", name}});
  text += absl::StrReplaceAll(
      body, {{"%q", "%qh"}, {"%k", "%kh"}, {"%v", "%vh"}, {"%y", "%yh"}});
  return text + R"( %y4 = Transpose(%yh) {perm = [0, 2, 1, 3]}
                    %y = Reshape(%y4, i64[3] {0, 0, 32}))";
}

std::string AttentionRefusal(std::string_view text,
                             const Target& target = OnnxTarget()) {
  const PassReport report = CheckUnchanged(FuseAttention(), text,
                                           {.target = target, .explain = true});
  REQUIRE(report.refusals.size() == 1);
  return report.refusals[0].ToString();
}

TEST_CASE("fuse-attention fuses MatMuls and Einsums of any size") {
  const AttentionGraph g{GENERATE("f32[2, 4, 6, 8]", "f32[b, 4, s, 8]")};
  const PassReport report =
      CheckPass(FuseAttention(), g(kAttentionFormula), g(kFusedAttention));
  CHECK(report.checks.passed == 1);
  CheckPass(FuseAttention(), g(R"(
      %s = Einsum(%q, %k) {equation = "bhid,bhjd->bhij"} %w = Softmax(%s)
      %y = Einsum(%w, %v) {equation = "bhij,bhjd->bhid"})"),
            g("%y = Attention(%q, %k, %v) {scale = 1.0}"));
}

TEST_CASE("fuse-attention computes float16 in float32") {
  const AttentionGraph g{"f16[2, 4, 6, 8]"};
  CheckPass(FuseAttention(), g(kAttentionFormula), g(R"(
      %0 = Cast(%q) {to = 1} %1 = Cast(%k) {to = 1} %2 = Cast(%v) {to = 1}
      %3 = Attention(%0, %1, %2) {scale = 0.25} %y = Cast(%3) {to = 10})"));
}

TEST_CASE("fuse-attention absorbs the layout round a formula or an operator") {
  const AttentionGraph g{GENERATE("f32[2, 6, 32]", "f32[b, s, 32]")};
  const std::string_view body = GENERATE(kAttentionFormula, kFusedAttention);
  CheckPass(FuseAttention(), g(InFourHeads(body)), g(R"(
      %y = Attention(%q, %k, %v)
          {scale = 0.25, q_num_heads = 4, kv_num_heads = 4})"));
}

TEST_CASE("fuse-attention absorbs a cache of keys and values") {
  const auto cached = [](std::string_view body) {
    return absl::StrCat(R"(opset 23 graph g(%q: f32[2, 4, 6, 8],
        %new_k: f32[2, 4, 6, 8], %old_k: f32[2, 4, p, 8],
        %new_v: f32[2, 4, 6, 8], %old_v: f32[2, 4, p, 8]) {)",
                        body, " return %y, %k, %v }");
  };
  const std::string joins = R"(%k = Concat(%old_k, %new_k) {axis = 2}
                               %v = Concat(%old_v, %new_v) {axis = 2})";
  CheckPass(FuseAttention(), cached(absl::StrCat(joins, kAttentionFormula)),
            cached(R"(%y, %k, %v =
      Attention(%q, %new_k, %new_v, _, %old_k, %old_v) {scale = 0.25})"));
}

TEST_CASE("fuse-attention expands an added mask to a row for each query") {
  const AttentionGraph g{"f32[b, 4, s, 8]", "f32[b, 1, 1, s]"};
  // The factor moves the lowest float by one unit in the last place.
  CheckPass(FuseAttention(), g(MaskedAttention("Add(%s, %m)")), g(R"(
      %0 = Mul(%m, 0.99999994) %2 = Shape(%q) {start = 2, end = 3}
      %3 = Concat(%2, i64[1] {1}) {axis = 0} %4 = Expand(%0, %3)
      %y = Attention(%q, %k, %v, %4) {scale = 0.25})"));
}

TEST_CASE("fuse-attention drops a mask that hides nothing") {
  const AttentionGraph g;
  CheckPass(FuseAttention(), g(MaskedAttention("Add(%s, f32[1] {0})")),
            g(kFusedAttention));
}

TEST_CASE("fuse-attention zeroes the keys that a Where hides from all") {
  const AttentionGraph g{.mask = "bool[6, 6]"};
  CheckPass(FuseAttention(), g(MaskedAttention("Where(%m, %s, f32[] {-inf})")),
            g(R"(
      %0 = Unsqueeze(%m, i64[2] {0, 1}) %1 = Where(%0, f32[] {0}, f32[] {-inf})
      %2 = Cast(%0) {to = 1} %3 = ReduceMax(%2, i64[1] {2})
      %4 = Cast(%3) {to = 9} %5 = Reshape(%4, i64[4] {1, 1, 6, 1})
      %6 = Where(%5, %k, f32[] {0})
      %y = Attention(%q, %6, %v, %1) {scale = 0.25})"));
  CHECK_THAT(AttentionRefusal(g(MaskedAttention("Where(%m, %s, f32[] {-99})"))),
             ContainsSubstring("needs a Where that fills in minus infinity"));
}

TEST_CASE("fuse-attention moves the NaN guard to the result") {
  const AttentionGraph g;
  const std::string guarded = absl::StrReplaceAll(
      MaskedAttention("Add(%s, %m)"),
      {{"%y = MatMul(%w,",
        "%nan = IsNaN(%w) %safe = Where(%nan, f32[] {0}, %w) "
        "%y = MatMul(%safe,"}});
  CheckPass(FuseAttention(), g(guarded), g(R"(
      %0 = Mul(%m, 0.99999994) %1 = Attention(%q, %k, %v, %0) {scale = 0.25}
      %2 = Expand(f32[] {0}, i64[2] {1, 6}) %3 = MatMul(%2, %v)
      %4 = IsNaN(%1) %y = Where(%4, %3, %1))"));
}

TEST_CASE("fuse-attention keeps an intermediate that is used elsewhere") {
  const AttentionGraph keys{.results = "%y, %kt"};
  CheckPass(FuseAttention(), keys(kAttentionFormula),
            keys(absl::StrCat("%kt = Transpose(%k) {perm = [0, 1, 3, 2]}",
                              kFusedAttention)));
  const AttentionGraph scores{.results = GENERATE("%y, %s", "%y, %w")};
  CHECK(AttentionRefusal(scores(kAttentionFormula)) ==
        "1 attention site must stay, as the scores or the weights have another "
        "use");
}

TEST_CASE("fuse-attention works in a region, on values from outside it") {
  const auto nested = [](std::string_view body) {
    return AttentionGraph{.mask = "bool[]", .results = "%r"}(
        absl::StrCat("%r = If(%m) {then_branch = graph a() {", body,
                     " return %y }, else_branch = graph b() { return %q }}"));
  };
  CheckPass(FuseAttention(), nested(kAttentionFormula),
            nested(kFusedAttention));
}

TEST_CASE("fuse-attention names what stopped it") {
  const AttentionGraph g;
  const auto closest_miss = [&](const std::string& nodes) {
    return CheckUnchanged(FuseAttention(), g(nodes), {.explain = true})
        .near_misses.at(0)
        .ToString();
  };
  CHECK_THAT(closest_miss(MaskedAttention("Tanh(%s)")),
             ContainsSubstring("that the rule looks through, found Tanh"));
  CHECK_THAT(closest_miss(AttentionWith("0.25", "-0.25")),
             ContainsSubstring("expected a positive scale"));
  CHECK(AttentionRefusal(g(AttentionWith("axis = -1", "axis = 2"))) ==
        "1 attention site needs a Softmax over the keys");
  CHECK(
      AttentionRefusal(AttentionGraph{"f64[2, 4, 6, 8]"}(kAttentionFormula)) ==
      "1 attention site needs float32 or a narrower float");
}

TEST_CASE("fuse-attention writes the faster operator for ONNX Runtime") {
  const auto check = [](const AttentionGraph& g, std::string_view body,
                        std::string_view fused) {
    CheckPass(FuseAttention(), g(body), g(fused),
              {.target = OnnxRuntimeTarget()});
  };
  const std::string formula = InFourHeads(kAttentionFormula);
  const std::string_view fused = R"(%y = com.microsoft.MultiHeadAttention(
      %q, %k, %v) {num_heads = 4, scale = 0.25})";
  check({}, kAttentionFormula, kFusedAttention);
  check({.type = "f16[2, 6, 32]"}, formula, fused);
  check({.type = "f32[b, s, 32]", .opset = 17}, formula, fused);
  // Before opset 13, Softmax flattens its input.
  check({.type = "f32[2, 6, 32]", .opset = 12}, formula, fused);
  check({.type = "f32[2, 6, 32]", .opset = 17},
        InFourHeads(MaskedAttention("Add(%s, %m)")),
        absl::StrReplaceAll(fused, {{"%v", "%v, _, _, %m"}}));
}

TEST_CASE("fuse-attention says why a target cannot have it") {
  CHECK(AttentionRefusal(AttentionGraph{.opset = 22}(kAttentionFormula)) ==
        "1 attention site needs opset 23: pass --opset 23 or --target "
        "onnxruntime");
  CHECK(AttentionRefusal(AttentionGraph{"bf16[2, 4, 6, 8]"}(kAttentionFormula),
                         OnnxRuntimeTarget()) ==
        "1 attention site needs a kernel for bf16, which ONNX Runtime lacks");
  CHECK(AttentionRefusal(AttentionGraph{}(kAttentionFormula), WebGpuTarget()) ==
        "1 attention site needs MultiHeadAttention, which is wrong on WebGPU "
        "from 32 queries");
}

}  // namespace
}  // namespace graphir
