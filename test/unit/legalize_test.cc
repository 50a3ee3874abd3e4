#include "graphir/passes/legalize.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/outlining.h"
#include "graphir/ir/verifier.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/extract.h"
#include "graphir/pass/decomposer.h"
#include "graphir/pattern/rule_file.h"
#include "graphir/targets/target_file.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

absl::StatusOr<Target> NpuWith(std::string_view entries) {
  return ParseTarget(absl::StrCat(
      R"({"version": 1, "name": "npu", "format": "onnx", "operators": {)",
      entries, "}}"));
}

Target NpuOf(std::string_view operators) {
  Legality legal;
  for (const std::string_view name : absl::StrSplit(operators, ' '))
    legal.Allow(Op(name));
  return ValueOrFail(TargetFromTable("npu", legal));
}

std::string OperatorsIn(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) names.push_back(node.op().name());
  return absl::StrJoin(names, " ");
}

Module OnMatrix(std::string_view body) {
  return Inferred(
      absl::StrCat("opset 20 graph g(%x: f32[n, 4]) {", body, " return %y }"));
}

// The operators that are left, or the error.
std::string Legalized(const Target& target, std::string_view body) {
  Module module = OnMatrix(body);
  const absl::StatusOr<Report> report =
      Pipeline({.target = target, .check = Check::kModel})
          .Add(Legalize())
          .Run(module);
  if (!report.ok()) return ErrorOf(report);
  CHECK_FALSE(RunPass(Legalize(), module, {.target = target}).changed);
  return OperatorsIn(module.main());
}

TEST_CASE("a table says what a node lacks") {
  const auto [entries, lack] = GENERATE(table<std::string, std::string>({
      {R"("Concat": {})", ""},
      {R"("Add": {})", "Concat"},
      {R"("Concat": {"types": ["f16"]})", "Concat for f32"},
      {R"("Concat": {"result_types": ["i32"]})", "Concat to f32"},
      {R"("Concat": {"max_opset": 19})", "Concat at opset 20"},
      {R"("Concat": {"min_opset": 20, "max_rank": 2})", ""},
      {R"("Concat": {"max_rank": 1})", "Concat of rank 2"},
      {R"("Concat": {"min_rank": 3})", "Concat of rank 2"},
      {R"("Concat": {"max_inputs": 2})", "Concat with 3 inputs"},
      {R"("Concat": {"constant_inputs": [2]})", ""},
      {R"("Concat": {"constant_inputs": [1]})",
       "Concat with a computed input 1"},
      {R"("Concat": {"variable_inputs": [2]})",
       "Concat with a constant input 2"},
      {R"("Concat": {"attributes": {"axis": [1]}})", "Concat with this axis"},
      {R"("Concat": [{"types": ["f16"]}, {"max_inputs": 2}])",
       "Concat with 3 inputs"},
      {R"("Concat": [{"types": ["f16"]}, {"max_inputs": 3}])", ""},
  }));
  const Module module =
      OnMatrix("%y = Concat(%x, %x, f32[1, 4] {1, 2, 3, 4}) {axis = 0}");
  const Node& node = *ValueNamed(module, "y").producer();
  CHECK(ValueOrFail(NpuWith(entries)).legal.Lack(node).value_or("") == lack);
}

TEST_CASE("a bad target file gets its line and its cause") {
  const auto [entries, error] = GENERATE(table<std::string, std::string>({
      {"\n\"Relu\": {},\n\"Matmul\": {}", "line 3: unknown operator 'Matmul'"},
      {"\"Relu\": {\n\"type\": [\"f32\"]}", "line 2: unknown key 'type'"},
      {"\"Relu\": [{},\n{\"types\": [\"float\"]}]",
       "line 2: unknown type \"float\""},
      {"\"Relu\": {\n\n\"max_rank\": -1}",
       "line 3: \"max_rank\" must be a whole"},
      {"\"Relu\": {\"types\": \"f32\"}", "\"types\" must be a list"},
      {"\"Relu\": {},\n\"Relu\": {}", "line 2: \"Relu\" is given twice"},
      {"\"Relu\": {}\n\"Add\": {}", "line 2: it is not JSON"},
      {"\"Relu\": true", "\"Relu\" must be an object"},
      {"\"Relu\": [[[[[[[[[[]]]]]]]]]]", "nested too deeply"},
      {"", "it lists no operator"},
  }));
  CHECK_THAT(ErrorOf(NpuWith(entries)), ContainsSubstring(error));
  CHECK_THAT(ErrorOf(ParseTarget(R"({"version": 2, "speed": 1})")),
             ContainsSubstring("it has version 2"));
}

TEST_CASE("decompositions chain, by the way with the fewest nodes") {
  const auto [operators, left] = GENERATE(table<std::string, std::string>({
      {"HardSwish", "HardSwish"},
      {"Add Clip HardSigmoid Mul", "HardSigmoid Mul"},
      {"Add Clip Mul", "Add Clip Mul Mul"},
      {"Add Max Min Mul", "Add Max Min Mul Mul"},
      {"Add Greater Max Mul Where", "Add Max Greater Where Mul Mul"},
  }));
  CHECK(Legalized(NpuOf(operators), "%y = HardSwish(%x)") == left);
}

TEST_CASE("what stays illegal is listed all at once, unless it can fall back") {
  constexpr std::string_view kBody =
      "%a = Sin(%x) %b = Sin(%a) %c = Softmax(%b) %y = Neg(%c)";
  Target npu = NpuOf("Add Mul ReduceMax");
  CHECK_THAT(Legalized(npu, kBody),
             ContainsSubstring("2 Sin sites need Sin, which npu lacks") &&
                 ContainsSubstring("1 Softmax site needs Softmax, which npu "
                                   "lacks; decomposed, it needs Div"));
  npu.has_fallback = true;
  CHECK(Legalized(npu, kBody) == "Sin Sin Softmax Mul");
}

TEST_CASE("legalize reaches regions, and inlines functions") {
  Module module = Inferred(R"(opset 20 opset local 1
    graph g(%x: f32[2], %c: bool[]) {
      %y = If(%c) {then_branch = graph a() { %p = local.F(%x) return %p },
                   else_branch = graph b() { %q = Mul(%x, %x) return %q }}
      return %y
    }
    function local.F(%v) { %w = Neg(%v) return %w })");
  RunPass(Legalize(), module,
          {.target = NpuOf("If Mul"), .check = Check::kModel});
  CHECK(module.functions().empty());
  CHECK(OperatorsIn(*module.main().nodes().begin()->region("then_branch")) ==
        "Mul");
}

TEST_CASE("a host's rule joins the chain, and a wrong one is passed over") {
  Target npu = NpuOf("Add Cos Mul Sin");
  npu.decompositions.push_back({Op("Sub"), [](Decomposer& s) -> Values {
                                  return {s.Call("Add", {s[0], s[1]})};
                                }});
  CHECK(Legalized(npu, "%s = Sin(%x) %y = Sub(%x, %s)") == "Sin Mul Add");

  npu = NpuOf("Add Mul Sigmoid");
  CHECK_THAT(Legalized(npu, "%y = Exp(%x)"), ContainsSubstring("needs Exp"));
  npu = NpuOf("Div Mul Sigmoid");
  npu.decompositions.push_back(AsDecomposition(ValueOrFail(ParseRules(R"(rules 1
    rule odds(x) { match Exp(x) replace Sigmoid(x) / Sigmoid(-x) })"))[0]));
  CHECK(Legalized(npu, "%y = Exp(%x)") == "Sigmoid Mul Sigmoid Div");
}

TEST_CASE("with a fallback, a rewrite may not move more nodes there") {
  Target npu = NpuOf("Relu");
  npu.has_fallback = true;
  const auto rewrites = [&](std::string_view formulas, std::string_view body) {
    Module module = Inferred(
        absl::StrCat("opset 20 graph g(%x: i32[4]) {", body, " return %y }"));
    const Pass pass = ApplyRules(ValueOrFail(
        ParseRules(absl::StrCat("rules 1 rule r(x) {", formulas, "}"))));
    return RunPass(pass, module, {.target = npu}).changed;
  };
  CHECK(rewrites("match Abs(Neg(x)) replace Abs(x)",
                 "%n = Neg(%x) %y = Abs(%n)"));
  CHECK_FALSE(rewrites("match Abs(x) replace Max(x, Neg(x))", "%y = Abs(%x)"));
}

TEST_CASE("parts are as few as dependencies allow, and form no cycle") {
  Module module = OnMatrix(R"(
    %a = Relu(%x) %s = Sin(%a) %b = Add(%a, %s) %t = Sin(%x) %c = Relu(%t)
    %d = Add(%a, %c) %y = Add(%b, %d))");
  const PipelineOptions options{.target = NpuOf("Add Relu"),
                                .check = Check::kModel};
  RunPass(Partition(), module, options);
  CHECK(OperatorsIn(module.main()) == "Sin part_0 Sin part_1");
  CHECK(OperatorsIn(module.functions()[0]->body()) == "Relu Relu Add");
  CHECK(OperatorsIn(module.functions()[1]->body()) == "Add Add");
  CHECK_FALSE(RunPass(Partition(), module, options).changed);

  const Module part = ValueOrFail(ExtractPart(module, "npu.part_1"));
  CHECK(OperatorsIn(part.main()) == "Add Add");
  CHECK(part.main().inputs()[0]->type().ToString() == "f32[n, 4]");
  RunPass(InlineFunctions(), module, {.check = Check::kModel});
  CHECK(OperatorsIn(module.main()) == "Sin Relu Relu Add Sin Add Add");
}

TEST_CASE("a region has parts of its own, unless it is legal whole") {
  const auto [operators, outer] =
      GENERATE(table<std::string, std::string>({{"Relu", "part_0 If"},
                                                {"If Relu", "part_0 If"},
                                                {"If Relu Sin", "part_0"}}));
  Module module = Inferred(R"(opset 20 graph g(%x: f32[2], %c: bool[]) {
    %r = Relu(%x)
    %y = If(%c) {then_branch = graph a() { %p = Relu(%r) return %p },
                 else_branch = graph b() { %q = Sin(%r) return %q }}
    return %y })");
  RunPass(Partition(), module,
          {.target = NpuOf(operators), .check = Check::kModel});
  CHECK(OperatorsIn(module.main()) == outer);
  CHECK(module.functions().size() == (outer == "part_0" ? 1 : 2));
}

TEST_CASE("outlining moves followers behind the call, and refuses a cycle") {
  Module module =
      OnMatrix("%a = Relu(%x) %s = Sin(%a) %b = Neg(%a) %y = Add(%s, %b)");
  const auto node = [&](std::string_view name) {
    return ValueNamed(module, name).producer();
  };
  const std::string before = ToText(module);
  CHECK_THAT(
      ErrorOf(Outline({{node("a"), node("b"), node("y")}}, Op("f", "g"))),
      ContainsSubstring("Sin %s would both need the call and be needed"));
  CHECK(ToText(module) == before);
  ValueOrFail(Outline({{node("b"), node("a")}}, Op("f", "g")));
  CHECK(ErrorOf(Verify(module)) == "OK");
  CHECK(OperatorsIn(module.main()) == "g Sin Add");
}

TEST_CASE("an extract has what its outputs need, back to its inputs") {
  const Module module =
      Inferred(R"(opset 20 graph g(%x: f32[n, 4], %z: f32[2]) {
    %a, %b = Split(%x) {axis = 1, num_outputs = 2}
    %c = Add(%a, %z) %y = Mul(%c, %b) return %y })");
  const auto summary = [&](const ExtractOptions& options) {
    const Module piece = ValueOrFail(Extract(module, options));
    CHECK(ErrorOf(Verify(piece)) == "OK");
    std::string text;
    for (const Value* input : piece.main().inputs())
      text += input->name() + " ";
    return text + OperatorsIn(piece.main());
  };
  CHECK(summary({.to = {"a"}}) == "x Split");
  CHECK(summary({.from = {"c"}}) == "x c Split Mul");
  CHECK(summary({.from = {"a"}}) == "x z a Split Add Mul");
  CHECK(summary({.from = {"a"}, .to = {"c"}}) == "z a Add");
  CHECK_THAT(ErrorOf(Extract(module, {.to = {"w"}})),
             ContainsSubstring("unknown value 'w'"));
}

}  // namespace
}  // namespace graphir
