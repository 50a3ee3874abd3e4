#include "graphir/passes/dce.h"

#include "test/unit/testing.h"

namespace graphir {
namespace {

TEST_CASE("dce removes dead chains and their weights, but no input") {
  const PassReport report = CheckPass(EliminateDeadCode(), R"(
    graph g(%x: f32[2], %unused: f32[] = f32[] {1}) {
      %w = const f32[2] {1, 2}
      %shared = Relu(%x)
      %a = Mul(%shared, %w)
      %b = Neg(%a)
      %y = Exp(%shared)
      return %y
    })",
                                      R"(
    graph g(%x: f32[2], %unused: f32[] = f32[] {1}) {
      %shared = Relu(%x)
      %y = Exp(%shared)
      return %y
    })");
  CHECK(report.counters ==
        std::map<std::string, int64_t>{{"initializers", 1}, {"nodes", 2}});
}

TEST_CASE("dce keeps effects, and what is pinned") {
  CheckUnchanged(EliminateDeadCode(), R"(
    graph g(%x: f32[2], %c: bool[]) {
      %scale <pinned> = const f32[] {1}
      %loss <pinned> = Abs(%x)
      %a = Neg(%x)
      acme.Print(%a)
      %unknown = ATen(%x)
      %noise = RandomUniformLike(%x)
      %dropped = Dropout(%x, _, %c)
      %called = local.Log(%x)
      %branch = If(%c) {then_branch = graph a() { %t = local.Log(%x) return %t },
                        else_branch = graph b() { return %x }}
      return %x
    }
    function local.Log(%a) { acme.Print(%a) return %a })");
}

TEST_CASE("dce removes a Dropout that does not train") {
  CheckPass(EliminateDeadCode(),
            "graph g(%x: f32[2]) { %a = Dropout(%x) %b = Dropout(%x, _, bool[] "
            "{false}) return %x }",
            "opset 20 graph g(%x: f32[2]) { return %x }");
}

TEST_CASE("dce follows captures into and out of regions") {
  CheckPass(EliminateDeadCode(), R"(
    graph g(%x: f32[2], %c: bool[]) {
      %live = Relu(%x)
      %for_dead = Neg(%x)
      %for_unused = Abs(%x)
      %unused, %y = If(%c) {then_branch = graph a() {
        %dead = Exp(%for_dead)
        %t = Sin(%for_unused)
        return %t, %live
      }, else_branch = graph b() { return %x, %x }}
      return %y
    })",
            R"(
    graph g(%x: f32[2], %c: bool[]) {
      %live = Relu(%x)
      %y = If(%c) {then_branch = graph a() { return %live }, else_branch = graph b() { return %x }}
      return %y
    })");
}

TEST_CASE("dce drops a loop's unused scan output, but not a carried value") {
  CheckPass(EliminateDeadCode(), R"(
    graph g(%x: f32[2], %n: i64[]) {
      %last, %unused, %y = Loop(%n, _, %x) {body = graph body(%i, %go, %s) {
        %next = Neg(%s)
        %e = Exp(%s)
        return %go, %next, %e, %s
      }}
      return %y
    })",
            R"(
    graph g(%x: f32[2], %n: i64[]) {
      %last, %y = Loop(%n, _, %x) {body = graph body(%i, %go, %s) {
        %next = Neg(%s)
        return %go, %next, %s
      }}
      return %y
    })");
}

TEST_CASE("dce drops only outputs that mean nothing to the others") {
  CheckPass(EliminateDeadCode(), R"(
    graph g(%x, %w) {
      %pooled, %indices = MaxPool(%x) {kernel_shape = [2]}
      %all, %last = GRU(%x, %w, %w)
      %norm, %mean, %inverse = LayerNormalization(%x, %w)
      %trained, %running_mean, %running_var = BatchNormalization(%x, %w, %w, %w, %w)
      %left, %right = Split(%x) {num_outputs = 2}
      return %pooled, %last, %inverse, %trained, %left
    })",
            R"(
    graph g(%x, %w) {
      %pooled = MaxPool(%x) {kernel_shape = [2]}
      _, %last = GRU(%x, %w, %w)
      %norm, _, %inverse = LayerNormalization(%x, %w)
      %trained, %running_mean, %running_var = BatchNormalization(%x, %w, %w, %w, %w)
      %left, %right = Split(%x) {num_outputs = 2}
      return %pooled, %last, %inverse, %trained, %left
    })");
}

TEST_CASE("dce removes functions that only dead code calls") {
  CheckPass(EliminateDeadCode(), R"(
    graph g(%x: f32[2]) { %y = local.Outer(%x) %dead = local.Dead(%x) return %y }
    function local.Dead(%a) { %b = local.Helper(%a) return %b }
    function local.Helper(%a) { %b = Neg(%a) return %b }
    function local.Inner(%a) { %b = Neg(%a) return %b }
    function local.Outer(%a) { %dead = local.Helper(%a) %b = local.Inner(%a) return %b })",
            R"(
    graph g(%x: f32[2]) { %y = local.Outer(%x) return %y }
    function local.Inner(%a) { %b = Neg(%a) return %b }
    function local.Outer(%a) { %b = local.Inner(%a) return %b })");
}

}  // namespace
}  // namespace graphir
