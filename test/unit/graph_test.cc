#include <random>
#include <vector>

#include "graphir/ir/builder.h"
#include "graphir/ir/verifier.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/standard.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

constexpr std::string_view kBranching = R"(
  graph main(%x: f32[4], %flag: bool[]) {
    %a = Relu(%x)
    %b = Neg(%x)
    %y = If(%flag) {then_branch = graph then() {
      %t = Add(%a, %a)
      return %t
    }, else_branch = graph else() {
      return %a
    }}
    return %y, %a
  })";

ptrdiff_t CountUses(const Value& value) {
  return std::distance(value.uses().begin(), value.uses().end());
}

TEST_CASE("uses include captures and graph outputs") {
  const Module module = ParseOrFail(kBranching);
  Value& a = ValueNamed(module, "a");
  Value& b = ValueNamed(module, "b");
  CHECK(CountUses(a) == 4);
  CHECK(b.is_dead());

  a.ReplaceAllUsesWith(b);
  CHECK(a.is_dead());
  CHECK(CountUses(b) == 4);
  CHECK(ValueNamed(module, "t").producer()->input(1) == &b);
  CHECK(&module.main().outputs()[1].value() == &b);
  CHECK(module.main().outputs()[1].name() == "a");
}

TEST_CASE("erasing a node releases what its regions capture") {
  const Module module = ParseOrFail(kBranching);
  Node& branch = *ValueNamed(module, "y").producer();
  const uint32_t id = branch.id();
  module.main().EraseOutput(0);
  CHECK(module.num_regions() == 2);
  branch.Erase();
  CHECK(module.num_regions() == 0);
  CHECK(ValueNamed(module, "a").has_one_use());
  CHECK(module.FindNode(id) == nullptr);
  CHECK(module.num_nodes() == 2);
}

TEST_CASE("the operands of a node include its captures") {
  const Module module = ParseOrFail(kBranching);
  std::string names;
  ForEachOperand(*ValueNamed(module, "y").producer(),
                 [&](const Value& value) { names += value.name() + " "; });
  CHECK(names == "flag a a a ");
}

TEST_CASE("uses stay linked while a node's inputs grow") {
  const Module module;
  Value& x = module.main().AddInput("x");
  Node& node = module.main().AddNode({ops::kConcat});
  for (size_t i = 0; i < 100; i += 2) node.SetInput(i, &x);
  CHECK(CountUses(x) == 50);
  CHECK(node.input(1) == nullptr);
  for (const Use& use : x.uses()) {
    CHECK(node.input(use.index()) == &x);
    node.SetInput(use.index(), nullptr);
  }
  CHECK(x.is_dead());
}

TEST_CASE("the current node may be erased while iterating") {
  const Module module = ParseOrFail(
      "graph main(%x) { %a = Neg(%x) %b = Neg(%x) %c = Neg(%x) return %b }");
  for (Node& node : module.main().nodes()) {
    if (node.is_dead()) node.Erase();
  }
  CHECK(ToText(module) ==
        ToText(ParseOrFail("graph main(%x) { %b = Neg(%x) return %b }")));
}

TEST_CASE("IsBefore agrees with the list after many insertions") {
  const Module module;
  Graph& graph = module.main();
  std::vector<Node*> nodes = {&graph.AddNode({ops::kNeg})};
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    // Inserting at one place again and again uses up its gap.
    Node* before = i % 3 == 0   ? nodes[random() % nodes.size()]
                   : i % 3 == 1 ? nodes.back()
                                : nodes.front();
    nodes.push_back(&graph.AddNode({ops::kNeg}, before));
  }
  int in_order = 0;
  for (const Node& node : graph.nodes()) {
    in_order += node.next() && node.IsBefore(*node.next()) ? 1 : 0;
  }
  CHECK(in_order == 5000);
}

TEST_CASE("pointers into a module survive its move") {
  Module first = ParseOrFail(kBranching);
  const Value& t = ValueNamed(first, "t");
  const Module second = std::move(first);
  CHECK(&t.graph().module() == &second);
}

TEST_CASE("sorting moves a node after what its regions capture") {
  const Module module = ParseOrFail(kBranching);
  ValueNamed(module, "a").producer()->MoveToEnd(module.main());
  CHECK_THAT(ErrorOf(Verify(module)),
             ContainsSubstring("If %y: Add %t: %a is not defined before"));
  CHECK(ErrorOf(SortNodes(module.main())) == "OK");
  CHECK(ErrorOf(Verify(module)) == "OK");
}

TEST_CASE("sorting names a cycle") {
  const Module module = ParseOrFail(kBranching);
  ValueNamed(module, "a").producer()->SetInput(0, &ValueNamed(module, "y"));
  CHECK(ErrorOf(SortNodes(module.main())) ==
        "nodes need each other in a cycle: Relu %a -> If %y -> Relu %a");
}

TEST_CASE("a long reversed chain is sorted and destroyed without recursion") {
  const Module module;
  Graph& graph = module.main();
  Value* value = &graph.AddInput("x");
  Node* first = nullptr;
  for (int i = 0; i < 100'000; ++i) {
    first = &graph.AddNode({ops::kNeg, {value}}, first);
    value = first->output(0);
  }
  CHECK(ErrorOf(SortNodes(graph)) == "OK");
  CHECK(&*graph.reversed_nodes().begin() == first);
}

TEST_CASE("the verifier names each kind of fault") {
  Module module = ParseOrFail(kBranching);
  Node& branch = *ValueNamed(module, "y").producer();
  Node& neg = *ValueNamed(module, "b").producer();
  std::string expected;
  SECTION("a value that escapes its region") {
    module.main().AddOutput(ValueNamed(module, "t"));
    expected = "output \"t\": %t is not defined";
  }
  SECTION("a value of a sibling region") {
    branch.region("else_branch")
        ->outputs()[0]
        .set_value(ValueNamed(module, "t"));
    expected = "%t is not defined";
  }
  SECTION("another node's region") {
    neg.attributes() = branch.attributes();
    expected = "Neg %b: its graph attributes are not its own regions";
  }
  SECTION("a repeated attribute") {
    neg.attributes() = {{"a", 1}, {"a", 2}};
    expected = "attribute \"a\" is given twice";
  }
  SECTION("a parameter outside a function") {
    neg.attributes().Set("a", ParameterRef{"p", AttributeKind::kInt});
    expected = "not in a function's body";
  }
  SECTION("recursion") {
    const Op op("local", "F");
    Builder(module.AddFunction(op).body()).Call(op, {});
    expected = "functions call each other in a cycle: local.F -> local.F";
  }
  CHECK_THAT(ErrorOf(Verify(module)), ContainsSubstring(expected));
}

}  // namespace
}  // namespace graphir
