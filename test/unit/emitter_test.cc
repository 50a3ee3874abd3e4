#include "graphir/pass/emitter.h"

#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ir/verifier.h"
#include "graphir/onnx/export.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/standard.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// Replaces each node of `op` in the main graph by what `write` gives.
Pass Respelling(Op op, const std::function<Value*(Node&, Emitter&)>& write) {
  return Pass::OnEachNode(
      "respell", [=](Node& node, PassContext& context) -> Pass::Result {
        if (node.op() != op || node.graph().parent()) return false;
        return Rewrite(context, node, "respell")
            .ReplaceSite([&](Emitter& emit) { return write(node, emit); });
      });
}

TEST_CASE("an emitter spells operators as the opset does") {
  const Pass pass = Respelling(Op("Flatten"), [](Node& node, Emitter& emit) {
    Value* x = node.input(0);
    return emit.Squeeze(emit.Reduce("ReduceMax", x, {2}), {2});
  });
  const auto graph = [](int opset, std::string_view body) {
    return absl::StrCat("opset ", opset, " graph g(%x: f32[n, 4, 1]) {", body,
                        " return %y }");
  };
  CheckPass(
      pass, graph(12, "%y = Flatten(%x)"),
      graph(12,
            "%0 = ReduceMax(%x) {axes = [2]} %y = Squeeze(%0) {axes = [2]}"));
  CheckPass(
      pass, graph(18, "%y = Flatten(%x)"),
      graph(18, "%0 = ReduceMax(%x, i64[1] {2}) %y = Squeeze(%0, i64[1] {2})"));
}

TEST_CASE("only the sizes that are not known are computed") {
  const Pass pass = Respelling(Op("Flatten"), [](Node& node, Emitter& emit) {
    Value* x = node.input(0);
    return emit.Reshape(x, {emit.SizeOf(x, 0), Product(emit.ShapeOf(x, 1))});
  });
  CheckPass(pass,
            "opset 18 graph g(%x: f32[2, 4, 3]) { %y = Flatten(%x) return %y }",
            "opset 18 graph g(%x: f32[2, 4, 3]) { %y = Reshape(%x, i64[2] {2, "
            "12}) return %y }");
  CheckPass(pass,
            "opset 18 graph g(%x: f32[n, 4, 3]) { %y = Flatten(%x) return %y }",
            R"(
    opset 18 graph g(%x: f32[n, 4, 3]) {
      %0 = Shape(%x) {start = 0, end = 1}
      %1 = Concat(%0, i64[1] {12}) {axis = 0}
      %y = Reshape(%x, %1) {allowzero = 1}
      return %y
    })");
}

TEST_CASE("a refusal ends the emitting, and leaves the graph as it was") {
  const auto refusal = [](const std::function<void(Value*, Emitter&)>& fail) {
    const Pass pass = Respelling(ops::kRelu, [&](Node& node, Emitter& emit) {
      Value* x = emit.Call("Abs", {node.input(0)});
      fail(x, emit);
      FAIL("it went on");
      return x;
    });
    return CheckUnchanged(
               pass, "opset 18 graph g(%x: f32[n]) { %y = Relu(%x) return %y }")
        .refusals.at(0)
        .ToString();
  };
  CHECK(refusal([](Value*, Emitter&) { Refuse("needs ", 3, " things"); }) ==
        "1 respell site needs 3 things");
  CHECK(refusal([](Value* x, Emitter&) { DimOf(x, 1); }) ==
        "1 respell site is malformed");
  CHECK_THAT(refusal([](Value* x, Emitter&) { SizesOf(x); }),
             ContainsSubstring("needs static shapes"));
  CHECK_THAT(refusal([](Value* x, Emitter& emit) { emit.Call("Gelu", {x}); }),
             ContainsSubstring("needs opset 20"));
  CHECK_THAT(refusal([](Value* x, Emitter& emit) {
               emit.Loop(
                   emit.Scalar(2), nullptr, {x},
                   [](Emitter& body, Value*, const Values& state) {
                     return Emitter::Trip{{body.Unsqueeze(state[0], {0})}};
                   });
             }),
             ContainsSubstring("keeps its element types and ranks"));
}

// The type of what is built by hand from `%c: bool[]` and `%x: f16[n, 4]`, or
// why it is refused.
std::string Built(
    const std::function<Value*(Emitter&, Value*, Value*)>& write) {
  Module module =
      Inferred("opset 18 graph g(%c: bool[], %x: f16[n, 4]) { return }");
  Graph& graph = module.main();
  Emitter emit{Builder(graph)};
  Value* result = nullptr;
  const absl::Status status = Attempt(
      [&] { result = write(emit, graph.inputs()[0], graph.inputs()[1]); });
  CHECK(Verify(module).ok());
  return status.ok() ? result->type().ToString()
                     : std::string(status.message());
}

TEST_CASE("a number is refused where its type cannot hold it") {
  const auto scaled = [](ElementType element, double factor) {
    return Built([&](Emitter& emit, Value*, Value* x) {
      return emit.Call(ops::kMul, {emit.Cast(x, element), factor});
    });
  };
  CHECK(scaled(ElementType::kF16, 0.1) == "f16[n, 4]");
  CHECK(scaled(ElementType::kI32, 2) == "i32[n, 4]");
  CHECK(scaled(ElementType::kI32, 0.5) ==
        "needs the constant 0.5 in i32, which cannot hold it");
  CHECK_THAT(scaled(ElementType::kU8, -1), ContainsSubstring("cannot hold"));
  for (const double factor : {1e-12, 1e6})
    CHECK_THAT(scaled(ElementType::kF16, factor),
               ContainsSubstring("cannot hold"));
  CHECK(Built([](Emitter& emit, Value* c, Value*) {
          return emit.Call(ops::kWhere, {c, 1.0, 0.0});
        }) == "f32[]");
}

TEST_CASE("an emitter's shortcuts keep the meaning") {
  CHECK(Built([](Emitter& emit, Value* c, Value*) {
          return emit.Reshape(emit.Unsqueeze(c, {0}), {});
        }) == "bool[]");
  CHECK(Built([](Emitter& emit, Value*, Value* x) {
          return emit.Split(x, 1, {1, 1})[0];
        }) == kMalformed);
  const Pass pass = Respelling(Op("Abs"), [](Node& node, Emitter& emit) {
    return emit.Reduce("ReduceL1", node.input(0), {});
  });
  Module module =
      ParseOrFail("opset 18 graph g(%x: f32[n]) { %y = Abs(%x) return %y }");
  CHECK(RunPass(pass, module).checks.passed == 1);
}

TEST_CASE("a size from outside a region is computed with inside it") {
  CHECK_THAT(Built([](Emitter& emit, Value* c, Value* x) {
               const Size rows = emit.SizeOf(x, 0);
               const auto branch = [&](Emitter& inner) {
                 return Values{inner.Reshape(x, {rows * 2, 2})};
               };
               return emit.If(c, branch, branch)[0];
             }),
             ContainsSubstring("f16["));
  CHECK(Built([](Emitter& emit, Value*, Value* x) {
          const Size rows = emit.SizeOf(x, 0);
          const auto body = [&](Emitter& inner, Value* trip, const Values&) {
            return Emitter::Trip{{},
                                 {inner.List({rows + Size(inner, trip), 1})}};
          };
          return emit.Loop(emit.Scalar(3), nullptr, {}, body)[0];
        }).starts_with("i64["));
}

TEST_CASE("an If or a Loop of the wrong types is refused, and leaves no node") {
  const auto same = [](Emitter&, Value*, const Values& state) {
    return Emitter::Trip{state};
  };
  CHECK(Built([&](Emitter& emit, Value* c, Value* x) {
          return emit.Loop(c, nullptr, {x}, same)[0];
        }) == "needs an i64 number of trips");
  CHECK(Built([&](Emitter& emit, Value*, Value* x) {
          return emit.Loop(nullptr, x, {x}, same)[0];
        }) == "needs a bool condition");
  Built([](Emitter& emit, Value* c, Value* x) {
    const absl::Status status = Attempt([&] {
      emit.If(
          c, [&](Emitter&) { return Values{x}; },
          [&](Emitter&) { return Values{c}; });
    });
    CHECK_THAT(std::string(status.message()),
               ContainsSubstring("of the same element types"));
    CHECK(x->graph().num_nodes() == 0);
    CHECK(&emit.builder().graph() == &x->graph());
    return x;
  });
}

TEST_CASE("a refusal outside a rewrite ends the pipeline with its reason") {
  Module module =
      ParseOrFail("opset 18 graph g(%x: f32[n]) { %y = Abs(%x) return %y }");
  Pipeline pipeline;
  pipeline.Add(Pass::OnEachNode("sizes", [](Node& node, PassContext&) {
    return SizesOf(node.input(0)).empty();
  }));
  CHECK_THAT(std::string(pipeline.Run(module).status().message()),
             ContainsSubstring("needs static shapes"));
}

TEST_CASE("what is inserted after a value may return it from a region") {
  const Pass pass = Pass::OnEachNode(
      "guard", [](Node& node, PassContext& context) -> Pass::Result {
        if (node.op() != ops::kRelu) return false;
        Value* x = node.input(0);
        Rewrite rewrite(context, node, "guard");
        rewrite.Write([&](Emitter& emit) {
          const auto same = [&](Emitter&) { return Values{x}; };
          rewrite.InsertAfter(x,
                              emit.If(node.graph().inputs()[0], same, same)[0]);
        });
        return rewrite.Commit();
      });
  Module module = ParseOrFail(
      "opset 18 graph g(%c: bool[], %x: f32[4]) { %y = Relu(%x) return %y }");
  CHECK(RunPass(pass, module).checks.passed == 1);
  CHECK(ValueNamed(module, "y").producer()->input(0)->producer()->op() ==
        ops::kIf);
}

TEST_CASE("an emitted If and Loop are checked like any other node") {
  const int64_t trips = GENERATE(1, 2);
  const Pass pass = Respelling(ops::kWhere, [&](Node& node, Emitter& emit) {
    Value* x = node.input(2);
    const auto multiply = [&](Emitter& body, Value*, const Values& state) {
      return Emitter::Trip{{body.Call(ops::kMul, {state[0], x})}};
    };
    emit.rewrite().Cover(*node.input(1)->producer());
    return emit.If(
        node.input(0),
        [&](Emitter& then) {
          return then.Loop(then.Scalar(trips), nullptr, {x}, multiply);
        },
        [&](Emitter&) { return Values{x}; })[0];
  });
  Module module = ParseOrFail(R"(opset 18 graph g(%c: bool[], %x: f32[n]) {
    %p = Pow(%x, 3.0) %y = Where(%c, %p, %x) return %y })");
  const PassReport report = RunPass(pass, module);
  CHECK(report.checks.passed == (trips == 2 ? 1 : 0));
  CHECK(report.checks.failed == (trips == 2 ? 0 : 1));
  CHECK(module.main().num_nodes() == (trips == 2 ? 1 : 2));
}

TEST_CASE("a pair is inserted after a value, if the pass may round") {
  const Pass pass = Pass::OnEachNode(
      "pair", [](Node& node, PassContext& context) -> Pass::Result {
        Value* x = node.input(0);
        Rewrite rewrite(context, node, "pair");
        rewrite.Write([&](Emitter& emit) {
          Value* scale = emit.Like(x, 0.5);
          Value* steps = emit.Call("QuantizeLinear", {x, scale});
          rewrite.InsertAfter(x, emit.Call("DequantizeLinear", {steps, scale}));
        });
        return rewrite.Commit();
      });
  constexpr std::string_view kGraph =
      "opset 18 graph g(%x: f32[4]) { %y = Relu(%x) %z = Neg(%y) return %y, %z "
      "}";
  CHECK(CheckUnchanged(pass, kGraph).checks.failed == 2);

  Module module = ParseOrFail(kGraph);
  RunPass(pass.Approximating(), module);
  std::string names;
  for (const Node& node : module.main().nodes())
    names += node.op().name() + " ";
  CHECK(names ==
        "QuantizeLinear DequantizeLinear Relu QuantizeLinear DequantizeLinear "
        "Neg ");
  CHECK(module.main().outputs()[0].name() == "y");
  CHECK(module.main().outputs()[0].value().producer()->op().name() ==
        "DequantizeLinear");
}

TEST_CASE("a loop's body that declares no types is saved with them") {
  const Module module = ParseOrFail(R"(opset 18 graph g(%n: i64[], %x: f32[4]) {
    %y = Loop(%n, _, %x) {body = graph(%i, %c, %s) { %t = Neg(%s) return %c, %t }}
    return %y })");
  const Module saved =
      ValueOrFail(ImportOnnx(Buffer(ValueOrFail(ExportOnnx(module)))));
  CHECK(ValueNamed(saved, "i").declared_type().ToString() == "i64[]");
  CHECK(ValueNamed(saved, "c").declared_type().ToString() == "bool[]");
  CHECK(ValueNamed(saved, "s").declared_type() ==
        Type::UnrankedTensor(ElementType::kF32));
}

}  // namespace
}  // namespace graphir
