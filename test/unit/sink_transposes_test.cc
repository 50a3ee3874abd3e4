#include "graphir/passes/sink_transposes.h"

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// LRN is the barrier that stands for a convolution. %a and %b come from one,
// with the channels last; FIRST and LAST are the Transposes between layouts.
Module NetworkOf(std::string_view body, std::string_view sizes) {
  return ParseOrFail(absl::StrReplaceAll(
      absl::StrCat("opset 20 graph main(%x: f32[", sizes, R"(]) {
        %x1 = LRN(%x) {size = 1}  %a = Transpose(%x1) LAST
        %x2 = LRN(%x) {size = 3}  %b = Transpose(%x2) LAST )",
                   body, "}"),
      {{"FIRST", "{perm = [0, 3, 1, 2]}"}, {"LAST", "{perm = [0, 2, 3, 1]}"}}));
}

std::vector<std::string> OperatorList(const Module& module) {
  std::vector<std::string> names;
  for (const Node& node : module.main().nodes()) {
    if (node.op().name() != "LRN") names.push_back(node.op().name());
  }
  return names;
}

void Sink(Module& module) {
  const PassReport report =
      RunPass(SinkTransposes(), module, {.check = Check::kModel});
  CHECK(report.refusals.empty());
}

// The operators that are left, but for the barriers.
std::string AfterSinking(std::string_view body,
                         std::string_view sizes = "n, 4, 5, 6") {
  Module module = NetworkOf(body, sizes);
  Sink(module);
  CHECK_FALSE(RunPass(SinkTransposes(), module).changed);
  std::vector<std::string> names = OperatorList(module);
  std::ranges::sort(names);
  return absl::StrJoin(names, " ");
}

constexpr std::string_view kBack = " %z = Transpose(%y) FIRST return %z";

TEST_CASE("transposes cancel across each kind of operator") {
  const std::initializer_list<std::pair<std::string, std::string>> cases = {
      {"%y = Add(%a, %b)", "Add"},
      {"%c = Sub(%a, %b) %y = PRelu(%c, f32[4] {1, 2, 3, 4})", "PRelu Sub"},
      {"%c = Less(%a, %b) %y = Where(%c, %a, f32[6, 1] {1, 2, 3, 4, 5, 6})",
       "Less Where"},
      {"%c = Concat(%a, %b) {axis = -1} %y = Softmax(%c)", "Concat Softmax"},
      {"%c, %d = Split(%a) {axis = 3, num_outputs = 2} %e = Mul(%c, %d)"
       "%y = Concat(%e, %b) {axis = 3}",
       "Concat Mul Split"},
      {"%c = Add(%a, %b) %y = Slice(%c, i32[2] {0, 1}, i32[2] {9, 3})",
       "Add Slice"},
      {"%c = Add(%a, %b) %y = Pad(%c, i64[8] {0, 1, 2, 3, 0, 4, 5, 6})",
       "Add Pad"},
      {"%c = ReduceMean(%a, i64[2] {1, -2}) %y = Mul(%c, %b)",
       "Mul ReduceMean"},
      {"%c = Max(%a, %b) %y = Resize(%c, _, f32[4] {1, 2, 3, 1})"
       "{mode = \"linear\"}",
       "Max Resize"},
      {"%c = CumSum(%a, i64[] {1}) %d = Add(%c, %b)"
       "%y = Gather(%d, i64[2] {3, 0}) {axis = 3}",
       "Add CumSum Gather"},
      {"%c = Add(%a, %b) %d = Reshape(%c, i64[5] {-1, 5, 6, 2, 2})"
       "%e = Transpose(%d) {perm = [0, 1, 2, 4, 3]}"
       "%y = Reshape(%e, i64[4] {-1, 5, 6, 4})",
       "Add Reshape Reshape Transpose"},
      {"%c = Shape(%a) {start = 1, end = 3}"
       "%y = Resize(%b, _, _, %c) {axes = [2, 1]}",
       "Gather Resize Shape"},
  };
  for (const auto& [body, left] : cases) {
    CAPTURE(body);
    CHECK(AfterSinking(absl::StrCat(body, kBack)) == left);
  }
}

TEST_CASE("transposes cancel across axes of size 1") {
  CHECK(AfterSinking(absl::StrCat(R"(
      %c = Add(%a, %b)  %d = Squeeze(%c, i64[1] {1})
      %e = Mul(%d, f32[4] {1, 2, 3, 4})  %y = Unsqueeze(%e, i64[1] {1}))",
                                  kBack),
                     "n, 4, 1, w") == "Add Mul Squeeze Unsqueeze");
  CHECK(AfterSinking(R"(%c = Add(%a, %b)
      %y = ReduceMax(%c, i64[2] {1, 2}) {keepdims = 0} return %y)") ==
        "Add ReduceMax");
  CHECK(AfterSinking("return %a, %b", "n, 4, 1, 1") == "Reshape Reshape");
}

TEST_CASE("a transpose stays ahead of a branch that would multiply it") {
  CHECK(AfterSinking(R"(%c = Add(%a, %b)  %y = Transpose(%c) FIRST
      %p, %q, %r = Split(%c) {axis = 2, num_outputs = 3}
      return %y, %p, %q, %r)") == "Add Split Transpose");
}

TEST_CASE("on a tie a transpose sinks") {
  Module module = NetworkOf("%y = Relu(%a) return %y, %b", "n, 4, 5, 6");
  Sink(module);
  CHECK(module.main().outputs()[0].value().producer()->op() == Op("Transpose"));
}

TEST_CASE("sinking never adds transposes to a random network") {
  const char* const steps[] = {
      "Transpose(A) FIRST",
      "Transpose(A) LAST",
      "Transpose(A) {perm = [1, 0, 2, 3]}",
      "LRN(A) {size = 1}",
      "Tanh(A)",
      "Add(A, B)",
      "Mul(A, f32[2, 1] {1, 2})",
      "Softmax(A) {axis = 1}",
      "Slice(A, i64[1] {-1}, i64[1] {-9}, i64[1] {2}, i64[1] {-1})"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<std::string> values = {"%a", "%b"};
    const auto pick = [&] {
      return values.rbegin()[random() % std::min<size_t>(values.size(), 4)];
    };
    std::string body;
    for (int i = 0; i < 12; ++i) {
      const char* step = steps[random() % std::size(steps)];
      absl::StrAppend(&body, "%v", i, " = ",
                      absl::StrReplaceAll(
                          step, {{"(A", "(" + pick()}, {"B)", pick() + ")"}}),
                      "\n");
      values.push_back(absl::StrCat("%v", i));
    }
    CAPTURE(body);
    Module module = NetworkOf(body + "return %v9, %v10, %v11", "2, 2, 2, 2");
    const auto before = std::ranges::count(OperatorList(module), "Transpose");
    Sink(module);
    CHECK(std::ranges::count(OperatorList(module), "Transpose") <= before);
  }
}

}  // namespace
}  // namespace graphir
