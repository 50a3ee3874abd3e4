#include <map>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ops/effects.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/views.h"
#include "graphir/text/parser.h"
#include "onnx/defs/schema.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

std::string TypeOf(const Module& module, std::string_view name) {
  return ValueNamed(module, name).type().ToString();
}

TEST_CASE("the registry has each operator of libonnx, from the right opset") {
  std::map<std::string, int> first;
  for (const auto& schema :
       onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (!schema.domain().empty() || schema.since_version() > kNewestOpset)
      continue;
    int& version =
        first.try_emplace(schema.Name(), schema.since_version()).first->second;
    version = std::min(version, schema.since_version());
  }
  CHECK(first.size() > 190);
  for (const auto& [name, version] : first) {
    CAPTURE(name);
    const OpInfo* info = OpRegistry::Builtin().Find(Op(name));
    REQUIRE(info);
    CHECK(info->since_version == version);
  }
}

TEST_CASE("types follow from the inputs") {
  const auto [node, type] = GENERATE(table<std::string, std::string>({
      {"Add(%a, %b)", "f32[n, 3, 4]"},
      {"Add(%a, %c)", "f32[broadcast(m, n), 3, 4]"},
      {"Less(%a, 0)", "bool[n, 3, 1]"},
      {"Cast(%a) {to = 10}", "f16[n, 3, 1]"},
      {"MatMul(%c, %b)", "f32[m, 1]"},
      {"Concat(%a, %a) {axis = -2}", "f32[n, 6, 1]"},
      {"Concat(%a, %a) {axis = 0}", "f32[2 * n, 3, 1]"},
      {"Constant() {value_ints = [1, 2]}", "i64[2]"},
      // These are libonnx's.
      {"Transpose(%a) {perm = [1, 2, 0]}", "f32[3, 1, n]"},
      {"Reshape(%b, i64[2] {2, -1})", "f32[2, 2]"},
      {"Reshape(%a, %s)", "f32[?, ?]"},
      {"ArgMax(%a) {keepdims = 0}", "i64[3, 1]"},
      {"SequenceConstruct(%b)", "sequence(f32[4])"},
      // Malformed.
      {"Transpose(%a) {perm = [7]}", "f32[*]"},
      {"Conv()", "?"},
      {"Concat(%a, %b) {axis = 2}", "f32[*]"},
  }));
  CAPTURE(node);
  CHECK(TypeOf(ParseOrFail(absl::StrCat("graph g(%a: f32[n, 3, 1], %s: i64[2], "
                                        "%b: f32[4], %c: f32[m, 1, 4]) { %y = ",
                                        node, " }")),
               "y") == type);
}

TEST_CASE("a declared type supplies the element type, but no shape") {
  const Module module = ParseOrFail(R"(graph g(%x: f32[n, 8]) {
    %stale: f32[1, 8] = Relu(%x)
    %hinted: f16[1, 8] = acme.F(%x)
    %bare = acme.F(%x)
    %y = Mul(%bare, %x)
  })");
  CHECK(TypeOf(module, "stale") == "f32[n, 8]");
  CHECK(TypeOf(module, "hinted") == "f16[*]");
  CHECK(TypeOf(module, "bare") == "f32[*]");
}

TEST_CASE("a carried value has what all trips have in common") {
  const Module module = ParseOrFail(R"(graph g(%x: f32[1, 8], %n: i64[]) {
    %last, %all = Loop(%n, _, %x) {body = graph body(%i, %go, %grown: f32[1, 8]) {
      %next = Concat(%grown, %x) {axis = 0}
      return %go, %next, %x
    }}
    %state, %rows = Scan(%x, %x) {num_scan_inputs = 1, scan_input_axes = [1],
                                  scan_output_axes = [-1], body = graph body(%s, %column) {
      return %s, %column
    }}
  })");
  CHECK(TypeOf(module, "grown") == "f32[?, 8]");
  CHECK(TypeOf(module, "last") == "f32[?, 8]");
  CHECK(TypeOf(module, "all") == "f32[?, 1, 8]");
  CHECK(TypeOf(module, "column") == "f32[1]");
  CHECK(TypeOf(module, "rows") == "f32[1, ?]");
}

TEST_CASE("each call has its own result, and a body what its calls share") {
  const Module module = ParseOrFail(R"(
    graph g(%a: f32[2, 3], %b: f32[2, 5]) { %p = local.Outer(%a) %q = local.Outer(%b) }
    function local.Inner(%v) { %inner = Neg(%v) return %inner }
    function local.Outer(%u) { %r = local.Inner(%u) return %r })");
  CHECK(TypeOf(module, "p") == "f32[2, 3]");
  CHECK(TypeOf(module, "q") == "f32[2, 5]");
  CHECK(TypeOf(module, "inner") == "f32[2, ?]");
}

TEST_CASE("inference ends where calls multiply") {
  std::string text = "graph g(%x: f32[1]) { %y = local.F0(%x) }";
  for (int i = 0; i < 30; ++i) {
    absl::StrAppend(&text, "function local.F", i,
                    "(%a) { %b = Concat(%a, %a) {axis = 0} %c = local.F", i + 1,
                    "(%a) %d = local.F", i + 1, "(%b) return %b }");
  }
  CHECK(TypeOf(ValueOrFail(ParseText(text)), "y") == "f32[2]");
}

TEST_CASE("a host's operator has its own rule and effects") {
  Module module = ParseOrFail("graph g(%x: f32[2]) { %y = acme.F(%x) }");
  const Node& node = *ValueNamed(module, "y").producer();
  CHECK(EffectAnalysis(module).EffectOf(node) == Effect::kUnknown);
  auto registry = std::make_shared<OpRegistry>(OpRegistry::Of(module));
  registry->Register(
      node.op(), {.effect = Effect::kNone, .infer_types = [](TypeContext& c) {
                    c.set_result(0, c.input(0));
                  }});
  module.set_op_registry(registry);
  InferTypes(module);
  CHECK(TypeOf(module, "y") == "f32[2]");
  CHECK(EffectAnalysis(module).EffectOf(node) == Effect::kNone);
}

TEST_CASE("only what cannot change is a constant") {
  const Module module = ParseOrFail(R"(graph g(%default: f32[] = f32[] {2}) {
    %two = const f32[1] {2}
    %pinned <pinned> = const f32[] {2}
    %copy = Identity(%two)
    %root = Sqrt(%copy)
    %half = Cast(%root) {to = 10}
    %huge = const i64[] {9007199254740993}
  })");
  CHECK_FALSE(ViewConstant(ValueNamed(module, "default")));
  CHECK_FALSE(ViewConstant(ValueNamed(module, "pinned")));
  CHECK(ViewConstant(ValueNamed(module, "copy")) ==
        *ValueNamed(module, "two").initializer());
  CHECK_FALSE(ViewScalar(ValueNamed(module, "huge")));
  const ScalarView half =
      ViewScalar(ValueNamed(module, "half")).value_or(ScalarView());
  CHECK(half.number == 1.4140625);
  CHECK(half.rank == 1);
  CHECK(half.relative_error == 0x1p-10);
}

TEST_CASE("a view declines what it cannot describe") {
  const Module module = ParseOrFail(R"(
    graph g(%x: f32[4]) {
      %legacy = Add(%x, %x) {broadcast = 1}
      %short = Add(%x)
      %shadowed = Mul(%x, %x)
    }
    function Mul(%a, %b) { %c = Concat(%a, %b) {axis = @axis: int} return %c })");
  for (const char* name : {"legacy", "short", "shadowed"}) {
    CHECK_FALSE(ViewArithmetic(*ValueNamed(module, name).producer()));
  }
  CHECK_FALSE(ViewConcat(*ValueNamed(module, "c").producer()));
}

TEST_CASE("raising the opset respells nodes in regions and functions") {
  Module module = ParseOrFail(R"(module {ir_version = 6} opset 11 opset local 1
    graph g(%x: f32[2, 3, 4], %c: bool[]) {
      %y = If(%c) {then_branch = graph a() { %t = Hardmax(%x) return %t },
                   else_branch = graph b() { %e = local.F(%x) {over = [0]} return %e }}
      return %y
    }
    function local.F parameters [over] opset 11 (%a) {
      %b = ReduceMean(%a) {axes = @over: ints}
      return %b
    })");
  REQUIRE(ErrorOf(RaiseOpset(module, 20)) == "OK");
  CHECK(ToText(module) ==
        ToText(ParseOrFail(R"(module {ir_version = 9} opset 20 opset local 1
    graph g(%x: f32[2, 3, 4], %c: bool[]) {
      %y = If(%c) {then_branch = graph a() {
        %0 = Shape(%x)
        %1 = Flatten(%x) {axis = 1}
        %2 = Hardmax(%1) {axis = -1}
        %t = Reshape(%2, %0) {allowzero = 1}
        return %t
      }, else_branch = graph b() { %e = local.F(%x) {over = [0]} return %e }}
      return %y
    }
    function local.F parameters [over] opset 20 (%a) {
      %0 = Constant() {value_ints = @over: ints}
      %b = ReduceMean(%a, %0)
      return %b
    })")));
}

TEST_CASE("raising the opset names a node that has no later form") {
  Module module = ParseOrFail(
      R"(opset 10 graph g(%x: f32[4, 4]) { %y = Resize(%x, f32[2] {2, 0.5}) })");
  CHECK(ErrorOf(RaiseOpset(module, 13)) ==
        "cannot raise the opset to 13: Resize %y cannot pass opset 11: it "
        "rounds down on one axis and up on another; the highest opset that "
        "works is 10");
}

TEST_CASE("the standard domain has one entry under either spelling") {
  Opsets opsets;
  opsets.Set("", 13);
  opsets.Set("ai.onnx", 20);
  CHECK(opsets.Find("") == 20);
  CHECK(opsets.Find("ai.onnx") == 20);
  CHECK(std::ranges::distance(opsets) == 1);
}

}  // namespace
}  // namespace graphir
