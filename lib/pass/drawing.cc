#include "lib/pass/drawing.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/views.h"
#include "graphir/text/dot.h"
#include "graphir/text/printer.h"
#include "lib/support/hash_tables.h"

namespace graphir::internal {
namespace {

Drawing::Side DrawSide(const Module& module) {
  return {ToDot(module), ToText(module, {.weights = false})};
}

// Copies the sides of one change into modules of their own. An operand has the
// same name in each.
class SideCutter {
 public:
  // `candidates` are in the order they run. Those that `results` need are kept.
  Module Cut(const std::vector<const Node*>& candidates,
             const std::vector<Value*>& results) {
    Module side;
    side.set_op_registry(results.front()->graph().module().op_registry());
    Graph& graph = side.main();
    Cloner cloner;
    const auto bring_in = [&](Value& operand) {
      if (cloner.CopyOf(&operand) == &operand)
        cloner.Map(operand, AddOperand(operand, graph));
    };
    for (const Node* node : Needed(candidates, results)) {
      ForEachOperand(*node, bring_in);
      Anonymise(cloner.Clone(*node, Builder(graph)), *node);
    }
    for (Value* result : results) {
      bring_in(*result);
      const std::string name = absl::StrCat("y", graph.outputs().size());
      graph.AddOutput(*cloner.CopyOf(result)).set_name(name);
    }
    return side;
  }

 private:
  static std::vector<const Node*> Needed(std::vector<const Node*> nodes,
                                         const std::vector<Value*>& results) {
    HashSet<const Node*> needed;
    const auto need = [&](const Value& value) {
      if (!ViewConstant(value)) needed.insert(value.producer());
    };
    for (const Value* result : results) needed.insert(result->producer());
    for (size_t i = nodes.size(); i-- > 0;) {
      if (needed.contains(nodes[i])) ForEachOperand(*nodes[i], need);
    }
    std::erase_if(nodes,
                  [&](const Node* node) { return !needed.contains(node); });
    return nodes;
  }

  Value& AddOperand(const Value& operand, Graph& graph) {
    if (const std::optional<Tensor> data = ViewConstant(operand))
      return graph.AddConstant(data->WithNotes({}));
    const size_t number =
        numbers_.try_emplace(&operand, numbers_.size()).first->second;
    Value& input = graph.AddInput(absl::StrCat("x", number), operand.type());
    input.set_type(operand.type());
    return input;
  }

  static void Anonymise(Node& copy, const Node& original) {
    copy.set_name("");
    copy.set_notes({});
    for (Value* output : copy.outputs()) {
      if (!output) continue;
      output->set_name("");
      output->set_notes({});
      output->set_type(original.output(output->index())->type());
    }
  }

  HashMap<const Value*, size_t> numbers_;
};

std::vector<const Node*> CoveredInOrder(const check::PendingRewrite& rewrite) {
  std::vector<const Node*> nodes;
  for (const uint32_t id : rewrite.covered) {
    const Node* node = rewrite.graph.module().FindNode(id);
    if (node && &node->graph() == &rewrite.graph) nodes.push_back(node);
  }
  std::ranges::sort(
      nodes, [](const Node* a, const Node* b) { return a->IsBefore(*b); });
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

}  // namespace

std::shared_ptr<const Drawing> DrawRewrite(
    const check::PendingRewrite& rewrite) {
  std::vector<Value*> old_results;
  std::vector<Value*> new_results;
  for (const auto& [old, with] : rewrite.values) {
    old_results.push_back(old);
    new_results.push_back(with);
  }
  SideCutter cutter;
  std::vector<const Node*> nodes = CoveredInOrder(rewrite);
  const Module before = cutter.Cut(nodes, old_results);
  // The replacement may still read some of the old nodes.
  for (const Node& node : rewrite.replacement.nodes()) nodes.push_back(&node);
  return std::make_shared<const Drawing>(
      DrawModules(before, cutter.Cut(nodes, new_results)));
}

std::shared_ptr<const Drawing> DrawSite(const Node& site) {
  std::vector<Value*> results(site.outputs().begin(), site.outputs().end());
  std::erase(results, nullptr);
  if (results.empty()) return nullptr;
  return std::make_shared<const Drawing>(
      Drawing{DrawSide(SideCutter().Cut({&site}, results))});
}

Drawing DrawModules(const Module& before, const Module& after) {
  return {DrawSide(before), DrawSide(after)};
}

}  // namespace graphir::internal
