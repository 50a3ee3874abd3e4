#include "graphir/passes/fuse_rotary.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// Each computes %y from %x, and from tables with an entry for each pair.
constexpr std::string_view kTurnedRotary = R"(
  %x1, %x2 = Split(%x, i64[2] {4, 4}) {axis = -1}
  %c = Concat(%cos, %cos) {axis = -1} %s = Concat(%sin, %sin) {axis = -1}
  %neg = Neg(%x2) %turned = Concat(%neg, %x1) {axis = -1}
  %a = Mul(%x, %c) %b = Mul(%turned, %s) %y = Add(%a, %b))";
constexpr std::string_view kPairedRotary = R"(
  %x1, %x2 = Split(%x, i64[2] {4, 4}) {axis = -1}
  %a = Mul(%x1, %cos) %b = Mul(%x2, %sin) %y1 = Sub(%a, %b)
  %c = Mul(%x2, %cos) %d = Mul(%x1, %sin) %y2 = Add(%c, %d)
  %y = Concat(%y1, %y2) {axis = -1})";

struct RotaryGraph {
  std::string type = "f32[1, 2, 6, 8]";
  std::string table = "f32[1, 1, 6, 4]";
  int opset = 23;
  std::string results = "%y";

  std::string operator()(std::string_view body) const {
    return absl::StrCat("opset ", opset, " graph g(%x: ", type,
                        ", %cos: ", table, ", %sin: ", table, ") {", body,
                        " return ", results, "}");
  }
};

// `rest` after the tables, as %0 and %1, have lost the axis of the heads.
std::string AfterRotaryTables(
    std::string_view rest = "%y = RotaryEmbedding(%x, %0, %1)") {
  return absl::StrCat(
      " %0 = Squeeze(%cos, i64[1] {1}) %1 = Squeeze(%sin, i64[1] {1}) ", rest);
}

std::string RotaryMiss(std::string_view body, std::string_view from,
                       std::string_view to) {
  const PassReport report = CheckUnchanged(
      FuseRotary(), RotaryGraph{}(absl::StrReplaceAll(body, {{from, to}})),
      {.explain = true});
  REQUIRE(report.near_misses.size() == 1);
  return report.near_misses[0].ToString();
}

std::string RotaryRefusal(const RotaryGraph& g,
                          std::string_view body = kPairedRotary,
                          const Target& target = OnnxTarget()) {
  const PassReport report = CheckUnchanged(FuseRotary(), g(body),
                                           {.target = target, .explain = true});
  REQUIRE(report.refusals.size() == 1);
  return report.refusals[0].ToString();
}

TEST_CASE("fuse-rotary fuses each form in each type") {
  const std::string element = GENERATE("f32", "f16", "bf16");
  const RotaryGraph g{element + "[1, 2, 6, 8]", element + "[1, 1, 6, 4]"};
  const std::string_view body = GENERATE(kTurnedRotary, kPairedRotary);
  const PassReport report =
      CheckPass(FuseRotary(), g(body), g(AfterRotaryTables()));
  CHECK(report.checks.passed == 1);
}

TEST_CASE("fuse-rotary fuses interleaved channels") {
  const RotaryGraph g;
  CheckPass(FuseRotary(), g(R"(
      %x1 = Slice(%x, i64[1] {0}, i64[1] {8}, i64[1] {-1}, i64[1] {2})
      %x2 = Slice(%x, i64[1] {1}, i64[1] {8}, i64[1] {-1}, i64[1] {2})
      %a = Mul(%x1, %cos) %b = Mul(%x2, %sin) %y1 = Sub(%a, %b)
      %c = Mul(%x2, %cos) %d = Mul(%x1, %sin) %y2 = Add(%c, %d)
      %even = Unsqueeze(%y1, i64[1] {-1}) %odd = Unsqueeze(%y2, i64[1] {-1})
      %pairs = Concat(%even, %odd) {axis = -1}
      %y = Reshape(%pairs, i64[4] {0, 0, 0, 8}))"),
            g(AfterRotaryTables(
                "%y = RotaryEmbedding(%x, %0, %1) {interleaved = 1}")));
}

TEST_CASE("fuse-rotary absorbs the channels that are not rotated") {
  const RotaryGraph g{"f32[1, 2, 6, 10]"};
  const std::string partial =
      absl::StrReplaceAll(kPairedRotary, {{"%x2 =", "%x2, %rest ="},
                                          {"i64[2] {4, 4}", "i64[3] {4, 4, 2}"},
                                          {"%y2)", "%y2, %rest)"}});
  CheckPass(FuseRotary(), g(partial), g(AfterRotaryTables(R"(
      %y = RotaryEmbedding(%x, %0, %1) {rotary_embedding_dim = 8})")));
}

TEST_CASE("fuse-rotary finds the heads from the tables") {
  const RotaryGraph none{"f32[1, 6, 8]", "f32[1, 6, 4]"};
  CheckPass(FuseRotary(), none(kPairedRotary),
            none("%y = RotaryEmbedding(%x, %cos, %sin) {num_heads = 1}"));
  const RotaryGraph third{"f32[1, 6, 2, 8]", "f32[1, 6, 1, 4]"};
  CheckPass(FuseRotary(), third(kPairedRotary), third(R"(
      %0 = Squeeze(%cos, i64[1] {2}) %1 = Squeeze(%sin, i64[1] {2})
      %2 = Reshape(%x, i64[3] {0, 0, 16})
      %3 = RotaryEmbedding(%2, %0, %1) {num_heads = 2}
      %y = Reshape(%3, i64[4] {0, 0, 2, 8}))"));
}

TEST_CASE("fuse-rotary expands only the tables that lack a dynamic batch") {
  const RotaryGraph own{"f32[b, 2, s, 8]", "f32[b, 1, s, 4]"};
  CheckPass(FuseRotary(), own(kPairedRotary), own(AfterRotaryTables()));
  const RotaryGraph common{"f32[b, 2, s, 8]", "f32[1, 1, s, 4]"};
  CheckPass(FuseRotary(), common(kPairedRotary), common(AfterRotaryTables(R"(
      %3 = Shape(%x) {start = 0, end = 1}
      %4 = Concat(%3, i64[2] {1, 1}) {axis = 0}
      %5 = Expand(%0, %4) %6 = Expand(%1, %4)
      %y = RotaryEmbedding(%x, %5, %6))")));
}

TEST_CASE("fuse-rotary prepares the tables once for two sites") {
  const RotaryGraph g{.results = "%ky"};
  const std::string second = absl::StrReplaceAll(
      kPairedRotary,
      {{"%x,", "%y,"}, {"%cos", "%cos"}, {"%sin", "%sin"}, {"%", "%k"}});
  CheckPass(FuseRotary(), g(absl::StrCat(kPairedRotary, second)),
            g(AfterRotaryTables(R"(
      %y = RotaryEmbedding(%x, %0, %1) %ky = RotaryEmbedding(%y, %0, %1))")));
}

TEST_CASE("fuse-rotary keeps an intermediate that is used elsewhere") {
  const RotaryGraph g{.results = "%y, %neg"};
  CheckPass(FuseRotary(), g(kTurnedRotary),
            g("%x1, %x2 = Split(%x, i64[2] {4, 4}) {axis = -1} "
              "%neg = Neg(%x2)" +
              AfterRotaryTables()));
}

TEST_CASE("fuse-rotary works in a region, with tables from outside it") {
  const auto nested = [](std::string_view body) {
    return absl::StrCat(R"(
        opset 23 graph g(%x: f32[1, 2, 6, 8], %flag: bool[],
                         %cos: f32[1, 1, 6, 4], %sin: f32[1, 1, 6, 4]) {
          %r = If(%flag) {else_branch = graph a() { return %x },
                          then_branch = graph b() {)",
                        body, " return %y }} return %r }");
  };
  CheckPass(FuseRotary(), nested(GENERATE(kTurnedRotary, kPairedRotary)),
            nested(AfterRotaryTables()));
}

TEST_CASE("fuse-rotary names what stopped it") {
  CHECK(RotaryMiss(kPairedRotary, "Mul(%x1, %sin)", "Mul(%x1, %cos)") ==
        "%d: expected %sin again, found %cos");
  CHECK(RotaryMiss(kTurnedRotary, "%x1, %x2 =", "%x2, %x1 =") ==
        "%y: expected the halves, or the even and odd channels, of one tensor, "
        "found otherwise");
  CHECK(RotaryRefusal({.table = "f32[1, 2, 6, 4]"}) ==
        "1 rotary site needs tables that are the same for all heads");
  CHECK(RotaryRefusal({"f32[6, 8]", "f32[6, 4]"}) ==
        "1 rotary site needs an operand of rank 3 or 4, not 2");
  CHECK(RotaryRefusal(
            {}, absl::StrReplaceAll(kTurnedRotary, {{"%cos)", "%sin)"}})) ==
        "1 rotary site needs tables whose halves are equal, which the graph "
        "does not show");
}

TEST_CASE("fuse-rotary leaves a rotation in the other direction") {
  const std::string backwards = absl::StrReplaceAll(
      kTurnedRotary, {{"Neg(%x2)", "Neg(%x1)"}, {"%neg, %x1", "%x2, %neg"}});
  CheckUnchanged(FuseRotary(), RotaryGraph{}(backwards));
}

TEST_CASE("fuse-rotary writes the operator that each runtime has") {
  const auto check = [](const Target& target, const RotaryGraph& g,
                        std::string_view fused) {
    CheckPass(FuseRotary(), g(kPairedRotary), g(AfterRotaryTables(fused)),
              {.target = target});
  };
  const std::string_view from_position_0 = R"(
      %2 = Flatten(%0) {axis = 2} %3 = Flatten(%1) {axis = 2}
      %y = com.microsoft.RotaryEmbedding(%x, i64[1] {0}, %2, %3))";
  check(OnnxRuntimeTarget(), {}, "%y = RotaryEmbedding(%x, %0, %1)");
  check(OnnxRuntimeTarget(), {.opset = 17}, from_position_0);
  check(WebGpuTarget(), {.opset = 17}, from_position_0);
  // A dynamic length needs the position of each token.
  check(OnnxRuntimeTarget(), {"f32[b, 2, s, 8]", "f32[1, 1, s, 4]", 17}, R"(
      %2 = Shape(%0) %3 = Gather(%2, i64[] {1})
      %5 = Shape(%x) {start = 0, end = 1}
      %6 = Concat(%5, i64[1] {1}) {axis = 0}
      %7 = Range(i64[] {0}, %3, i64[] {1}) %8 = Expand(%7, %6)
      %9 = Flatten(%0) {axis = 2} %10 = Flatten(%1) {axis = 2}
      %y = com.microsoft.RotaryEmbedding(%x, %8, %9, %10))");
}

TEST_CASE("fuse-rotary says why a target cannot have it") {
  CHECK(RotaryRefusal({.opset = 22}) ==
        "1 rotary site needs opset 23: pass --opset 23 or --target "
        "onnxruntime");
  CHECK(RotaryRefusal({"f64[1, 6, 8]", "f64[1, 6, 4]"}) ==
        "1 rotary site needs float64, which RotaryEmbedding does not take");
  CHECK(RotaryRefusal({"bf16[1, 6, 8]", "bf16[1, 6, 4]"}, kPairedRotary,
                      OnnxRuntimeTarget()) ==
        "1 rotary site needs a bfloat16 kernel, which ONNX Runtime lacks");
}

}  // namespace
}  // namespace graphir
