#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/rewrite.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/fuse_gelu.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

constexpr std::string_view kNested = R"(
  graph main(%x: f32[2], %c: bool[]) {
    %dead = Neg(%x)
    %y = If(%c) {then_branch = graph a() { %t = local.F(%x) return %t },
                 else_branch = graph b() { return %x }}
    return %y
  }
  function local.F "f" (%a) { %b = Relu(%a) return %b })";

std::string NamesIn(std::string_view list,
                    const Target& target = OnnxTarget()) {
  const auto passes = BuiltinPasses().Parse(list, target);
  if (!passes.ok()) return ErrorOf(passes);
  std::string names;
  for (const Pass& pass : *passes) names += pass.name() + ";";
  return names;
}

// Calls `edit` with a rewrite of the node that computes %y.
Pass RewriteY(const std::function<void(Rewrite&, Module&)>& edit) {
  return {"edit", [edit](PassContext& context) {
            Rewrite rewrite(
                context, *ValueNamed(context.module(), "y").producer(), "test");
            edit(rewrite, context.module());
            return rewrite.Commit();
          }};
}

TEST_CASE("hooks run round each pass, and see its report") {
  Module module = ParseOrFail(kNested);
  std::string log;
  Pipeline pipeline({.target = OnnxTarget({.opset = 21})});
  pipeline.Add(EliminateDeadCode())
      .BeforeEachPass([&](const Pass& pass, const Module& m) {
        absl::StrAppend(&log, pass.name(), " ", m.num_nodes());
        return absl::OkStatus();
      })
      .AfterEachPass([&](const PassReport& pass, const Module&) {
        absl::StrAppend(&log, " to ", pass.nodes_after,
                        pass.changed ? " changed; " : "; ");
        return absl::OkStatus();
      });
  const Report report = ValueOrFail(pipeline.Run(module));
  CHECK(log == "raise-opset 4 to 4 changed; dce 4 to 3 changed; ");
  CHECK(report.before.opset == 20);
  CHECK(report.after.opset == 21);
  CHECK(report.passes.back().counters ==
        std::map<std::string, int64_t>{{"nodes", 1}});
}

// Reports a change in each of its first `changes` runs.
Pass Restless(std::string name, int changes) {
  return {std::move(name),
          [left = std::make_shared<int>(changes)](
              PassContext& context) -> Pass::Result {
            context.Count("turns");
            return (*left)-- > 0;
          }};
}

TEST_CASE("repeated passes run until none changes anything") {
  Module module = ParseOrFail(kNested);
  const Report report =
      ValueOrFail(Pipeline()
                      .Add(Pass::Repeat({Restless("a", 2), Restless("b", 1)}))
                      .Run(module));
  REQUIRE(report.passes.size() == 2);
  CHECK(report.passes[0].changed);
  CHECK(report.passes[0].runs == 3);
  CHECK(report.passes[0].counters.at("turns") == 3);
  CHECK(report.passes[1].runs == 2);
  CHECK(report.warnings.empty());
}

TEST_CASE("repeated passes that never settle end in a warning") {
  Module module = ParseOrFail(kNested);
  const Report report = ValueOrFail(
      Pipeline().Add(Pass::Repeat({Restless("a", 1000)}, 5)).Run(module));
  CHECK(report.passes[0].runs == 5);
  CHECK_THAT(
      report.ToText(),
      ContainsSubstring("repeat(a) still changed the model after 5 rounds"));
}

TEST_CASE("a hook's error stops the pipeline") {
  Module module = ParseOrFail(kNested);
  Pipeline pipeline;
  pipeline.Add(EliminateDeadCode())
      .BeforeEachPass([](const Pass&, const Module&) {
        return absl::CancelledError("enough");
      });
  CHECK(ErrorOf(pipeline.Run(module)) == "enough");
  CHECK(module.num_nodes() == 4);
}

TEST_CASE("the verifier names the pass that broke the module") {
  Module module = ParseOrFail(kNested);
  const Pass leak("leak", [](PassContext& context) {
    context.module().main().AddOutput(ValueNamed(context.module(), "t"));
    return false;
  });
  CHECK_THAT(ErrorOf(Pipeline().Add(leak).Run(module)),
             ContainsSubstring("pass leak broke the module"));
}

TEST_CASE("types are inferred anew after a pass that edits by hand") {
  Module module = ParseOrFail(
      "graph g(%x: f32[6], %z: f32[12]) { %y = Neg(%x) return %y }");
  RunPass(Pass::OnEachNode("swap",
                           [](Node& node, PassContext&) {
                             node.SetInput(0, node.graph().inputs()[1]);
                             return true;
                           }),
          module);
  CHECK(ValueNamed(module, "y").type().ToString() == "f32[12]");
}

TEST_CASE("a rewrite replaces a constant") {
  const auto model = [](std::string_view body) {
    return absl::StrCat("graph g(%x: f32[]) { %a = const f32[] {1}", body,
                        " return %y }");
  };
  Module module =
      ParseOrFail(model("%b = const f32[] {1} %y = Sum(%x, %a, %b)"));
  RunPass(RewriteY([](Rewrite& rewrite, const Module& m) {
            rewrite.Replace(&ValueNamed(m, "b"), &ValueNamed(m, "a"));
          }),
          module);
  CHECK(ToText(module) == ToText(ParseOrFail(model("%y = Sum(%x, %a, %a)"))));
}

TEST_CASE("passes reach regions and functions") {
  std::string seen;
  Module module = ParseOrFail(kNested);
  RunPass(Pass::OnEachGraph("graphs",
                            [&](const Graph& graph, PassContext&) {
                              seen += graph.name() + " ";
                              return false;
                            }),
          module);
  RunPass(Pass::OnEachNode("nodes",
                           [&](const Node& node, PassContext&) {
                             seen += node.op().name() + " ";
                             return false;
                           }),
          module);
  CHECK(seen == "main a b f Neg F If Relu ");
}

TEST_CASE("a pass list is parsed, or its fault is named") {
  CHECK(NamesIn("none").empty());
  CHECK(NamesIn(" dce , split-concat { limit = 4 },default") ==
        "dce;split-concat;repeat;record-types;");
  CHECK(NamesIn("default", WebGpuTarget()) ==
        "repeat;fuse-silu;fuse-runtime;split-concat;legalize;record-types;");
  CHECK(NamesIn("fuse-gleu") ==
        "unknown pass 'fuse-gleu'; did you mean 'fuse-gelu'?");
  CHECK(NamesIn("GELU") == "unknown pass 'GELU'; did you mean 'fuse-gelu'?");
  CHECK(NamesIn("split-concat{limt=4}") ==
        "split-concat: unknown option 'limt'; did you mean 'limit'?");
  CHECK(NamesIn("split-concat{limit=4.5}") ==
        "split-concat: limit must be an integer, not '4.5'");
  CHECK(NamesIn("split-concat{limit=1}") ==
        "split-concat: limit must be at least 2, not 1");
  CHECK(NamesIn("split-concat{limit=4") ==
        "the options of 'split-concat' have no closing '}'");
  CHECK_THAT(NamesIn("dce,,dce"), ContainsSubstring("a name is missing"));
  CHECK(NamesIn("repeat(cse, simplify{cse=false,chains=false}),dce") ==
        "repeat;dce;");
  CHECK_THAT(NamesIn("repeat(dce"), ContainsSubstring("')'"));
}

TEST_CASE("a host's pass gets typed options") {
  PassRegistry registry;
  const PassInfo info{
      .name = "mine",
      .options = {{"on", false},
                  {"n", int64_t{1}},
                  {"x", 0.5},
                  {"s", std::string("a")}},
      .create = [](const PassOptions& o) {
        return Pass(absl::StrCat(o.Get<bool>("on") ? "on " : "off ",
                                 o.Get<int64_t>("n"), " ", o.Get<double>("x"),
                                 " ", o.Get<std::string>("s")),
                    {});
      }};
  REQUIRE(ErrorOf(registry.Register(info)) == "OK");
  CHECK(ErrorOf(registry.Register(info)) ==
        "pass 'mine' is registered already");
  const std::vector<Pass> passes =
      ValueOrFail(registry.Parse("mine,mine{on,n=-2,x=1e3,s=b=c}", {}));
  CHECK(passes[0].name() == "off 1 0.5 a");
  CHECK(passes[1].name() == "on -2 1000 b=c");
}

TEST_CASE("a host's target spells an operation its own way") {
  Target target = OnnxTarget();
  target.domains.Set("acme", 3);
  target.lowerings[ops::kSwish] = [](const Builder& builder, NodeSpec spec) {
    spec.op = Op("acme", "Quick");
    return EmitAsIs(builder, std::move(spec));
  };
  CheckPass(FuseGelu(),
            "graph g(%x: f32[2]) { %s = Mul(%x, 1.702) %g = Sigmoid(%s) %y = "
            "Mul(%x, %g) return %y }",
            "opset 20 opset acme 3 graph g(%x: f32[2]) { %y = acme.Quick(%x) "
            "{alpha = 1.702} return %y }",
            {.target = target, .require_checked = false});
}

TEST_CASE(
    "a replacement inherits names and notes, and what it needs moves up") {
  Module module = ParseOrFail(R"(graph g(%x: f32[2]) {
    %old = Mul(%x, 3)
    %y: f32[2] <doc "Kept."> = Neg(%old) <name "n", "line" = "7">
    %use = Exp(%y)
    %first = Abs(%x)
    %second = Sin(%first)
    return %use
  })");
  RunPass(
      RewriteY([](Rewrite& rewrite, const Module& m) {
        rewrite.Emit(ops::kErf,
                     {rewrite.Constant(Tensor::Scalar(ElementType::kF32, 1))});
        rewrite.Replace(&ValueNamed(m, "y"),
                        rewrite.Emit(ops::kTanh, {&ValueNamed(m, "second")}));
      }),
      module, {.check = Check::kOff});
  CHECK(ToText(module) == ToText(ParseOrFail(R"(graph g(%x: f32[2]) {
    %first = Abs(%x)
    %second = Sin(%first)
    %y: f32[2] <doc "Kept."> = Tanh(%second) <name "n", "line" = "7">
    %use = Exp(%y)
    return %use
  })")));
}

TEST_CASE("a refused rewrite leaves no trace, and gives its reason") {
  struct Case {
    Op op;
    std::string input;
    Attributes attributes;
    std::string reason;
  };
  const Case refused = GENERATE(values<Case>({
      {Op("RMSNormalization"), "x", {}, "needs opset 23: pass --opset 23"},
      {Op("Rellu"), "x", {}, "needs Rellu, which is not an ONNX operator"},
      {Op("com.microsoft", "Gelu"),
       "x",
       {},
       "target onnx does not allow that domain"},
      {ops::kErf, "x", {{"axis", 1}}, "Unrecognized attribute: axis"},
      {ops::kCast,
       "x",
       {{"to", ElementType::kF16}},
       "would change type from f32[2] to f16[2]"},
      {ops::kErf, "use", {}, "depends on what it replaces"},
      {ops::kErf, "noise", {}, "would reorder an operator that has effects"},
  }));
  const PassReport report = CheckNoRewrite(
      RewriteY([&](Rewrite& rewrite, const Module& m) {
        rewrite.Replace(
            &ValueNamed(m, "y"),
            rewrite.Emit(refused.op, {&ValueNamed(m, refused.input)},
                         refused.attributes));
      }),
      "graph g(%x: f32[2]) { %y = Neg(%x) %use = Exp(%y) %noise = "
      "RandomUniformLike(%x) return %use }");
  REQUIRE(report.refusals.size() == 1);
  CHECK_THAT(report.refusals[0].ToString(), ContainsSubstring(refused.reason));
  CHECK(report.refusals[0].sites == std::vector<std::string>{"Neg %y"});
}

TEST_CASE("a report's JSON keeps a name that is not UTF-8 as text") {
  const Report report{.passes = {{.near_misses = {{.node = "a\"\n\xff"}}}}};
  CHECK_THAT(report.ToJson(),
             ContainsSubstring("\"node\": \"a\\\"\\n\xef\xbf\xbd\""));
}

}  // namespace
}  // namespace graphir
