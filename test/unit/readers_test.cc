// Traits, and the readers that passes share.

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ir/inlining.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/registry.h"
#include "graphir/passes/simplify.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

TEST_CASE("Transposes cancel across any elementwise operator") {
  const std::string name =
      GENERATE("Gelu", "Swish", "Mish", "Selu", "Atan", "Softsign");
  const auto graph = [](const std::string& body) {
    return "opset 24 graph g(%x: f32[2, 3]) {" + body + " return %y }";
  };
  CheckPass(
      Simplify(),
      graph("%a = Transpose(%x) %b = " + name + "(%a) %y = Transpose(%b)"),
      graph("%y = " + name + "(%x)"));
}

TEST_CASE("PRelu keeps the Expand that makes its input as large as its slope") {
  CheckUnchanged(Simplify(),
                 R"(opset 18 graph g(%x: f32[1, 32], %s: f32[4, 32]) {
    %e = Expand(%x, i64[2] {4, 32}) %y = PRelu(%e, %s) return %y })");
}

TEST_CASE("a twin has the traits of its standard operator") {
  const OpRegistry& registry = OpRegistry::Builtin();
  for (const circle::Twin& twin : circle::Twins()) {
    const OpInfo& own = *registry.Find(Op(circle::kDomain, twin.builtin));
    CHECK(own.traits == registry.Find(Op(twin.standard))->traits);
    CHECK(own.as_standard);
  }
  CHECK(registry.Find(Op("Flatten"))->Has(Trait::kNoArithmetic));
}

TEST_CASE("a reshape is read as groups of axes") {
  const auto groups = [](const std::vector<Dim>& from,
                         const std::vector<Dim>& to) {
    std::string text;
    const auto found = Regrouping(from, to);
    for (const AxisGroup& group : found.value_or(std::vector<AxisGroup>()))
      absl::StrAppend(&text, absl::StrJoin(group.from, ""), ">",
                      absl::StrJoin(group.to, ""), " ");
    return found ? text : "none";
  };
  const Dim b = Dim::Symbol("b");
  const Dim s = Dim::Symbol("s");
  CHECK(groups({2, 3, 1, 4}, {6, 4}) == "01>0 3>1 ");
  CHECK(groups({4, 6}, {6, 1, 4}) == "01>02 ");
  CHECK(groups({b, s, 8}, {b * s, 2, 4}) == "01>0 2>12 ");
  CHECK(groups({b * s, 8}, {b, s, 8}) == "0>01 1>2 ");
  CHECK(groups({1}, {}).empty());
  CHECK(groups({b, 8}, {s, 8}) == "none");
  CHECK(groups({0, 8}, {0, 8}) == "none");
  CHECK(groups({Dim(), 8}, {Dim(), 8}) == "none");
}

TEST_CASE("a part is read alike from Split, Slice and Gather") {
  const Module module = Inferred(R"(opset 18 graph g(%x: f32[n, 6]) {
    %a, %b = Split(%x, i64[2] {2, 4}) {axis = -1}
    %c = Slice(%x, i64[2] {0, -4}, i64[2] {9223372036854775807, 99})
    %d = Gather(%x, i64[] {-1}) {axis = 1}
    %e = Slice(%x, i64[1] {1}, i64[1] {6}, i64[1] {1}, i64[1] {2})
    %f = Gather(%x, i64[] {6}) {axis = 1}
    %g = Slice(%x, i64[1] {0}, i64[1] {1})
    return %a, %b, %c, %d, %e, %f, %g })");
  const auto part = [&](std::string_view name) -> std::string {
    const std::optional<PartView> view = ViewPart(ValueNamed(module, name));
    if (!view) return "none";
    return absl::StrCat(view->size, " from ", view->start, " by ", view->step);
  };
  CHECK(part("b") == "4 from 2 by 1");
  CHECK(part("c") == "4 from 2 by 1");
  CHECK(part("d") == "1 from 5 by 1");
  CHECK(part("e") == "3 from 1 by 2");
  CHECK(part("f") == "none");
  CHECK(part("g") == "none");
}

TEST_CASE("a fill is read from data, Expand and ConstantOfShape") {
  const Module module = Inferred(R"(opset 18 graph g(%shape: i64[2]) {
    %a = const i64[3] {9007199254740993, 9007199254740993, 9007199254740993}
    %b = const f32[3] {2, 2, 3}
    %c = Expand(f32[] {2}, %shape)
    %d = ConstantOfShape(%shape)
    return %a, %b, %c, %d })");
  const auto fill = [&](std::string_view name) {
    return ViewFill(ValueNamed(module, name));
  };
  CHECK(fill("a") ==
        Tensor::FromInts(ElementType::kI64, {}, Ints{9007199254740993}));
  CHECK(!fill("b"));
  CHECK(fill("c") == Tensor::Scalar(ElementType::kF32, 2));
  CHECK(fill("d") == Tensor::Scalar(ElementType::kF32, 0));
  CHECK(!IsConstantOf(&ValueNamed(module, "c"), 2));
}

TEST_CASE("quantisation is read alike from Q/DQ and from Circle's notes") {
  const Quantization wanted = {{0.5, 0.25}, {1, -2}, 1};
  const Module qdq = Inferred(R"(opset 18 graph g(%x: f32[1, 2]) {
    %q = QuantizeLinear(%x, f32[2] {0.5, 0.25}, i8[2] {1, -2}) return %q })");
  CHECK(ViewQuantization(ValueNamed(qdq, "q")) == wanted);
  CHECK(!ViewQuantization(ValueNamed(qdq, "x")));
  const Module noted = Inferred(R"(opset circle 1 graph g(%q: i8[1, 2]
    <format "circle.quantization.min" = "[-3]",
     format "circle.quantization.scale" = "[0.5, 0.25]",
     format "circle.quantization.zero_point" = "[1, -2]",
     format "circle.quantization.quantized_dimension" = "1">) { return %q })");
  CHECK(ViewQuantization(ValueNamed(noted, "q")) == wanted);
  const Module floats = Inferred(R"(opset 18 graph g(%x: f32[2]) {
    %q = QuantizeLinear(%x, f32[] {0.5}, f32[] {0}) return %q })");
  CHECK(!ViewQuantization(ValueNamed(floats, "q")));
}

TEST_CASE("inlining imports the callee's domains, and spares a pinned value") {
  Module module = ParseOrFail(R"(opset 18 opset local 1
    graph g(%x: f32[2]) { %y = local.F(%x) return %y })");
  Function& callee = module.AddFunction(Op("local", "F"));
  callee.opsets().Set("acme", 3);
  Graph& body = callee.body();
  body.AddOutput(*Builder(body).Call(Op("acme", "G"), {&body.AddInput("a")}));
  Node& call = *ValueNamed(module, "y").producer();
  call.output(0)->set_pinned(true);
  CHECK(!CanInline(call, callee));
  call.output(0)->set_pinned(false);
  REQUIRE(CanInline(call, callee));
  Inline(call, callee);
  CHECK(ValueNamed(module, "y").producer()->op() == Op("acme", "G"));
  CHECK(module.opsets().Find("acme") == 3);
}

}  // namespace
}  // namespace graphir
