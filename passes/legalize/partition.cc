// Splits each graph into stages. A stage is the target's part, and then the
// nodes that stay. Every node takes the earliest stage that its operands allow,
// so there are no more parts than on the path that changes sides most often.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/outlining.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/passes/legalize.h"
#include "graphir/support/status.h"
#include "graphir/targets/onnxruntime.h"
#include "lib/support/hash_tables.h"
#include "passes/legalize/sweep.h"

namespace graphir {
namespace {

class Partitioner {
 public:
  explicit Partitioner(PassContext& context)
      : context_(context), target_(context.target()) {}

  // NOLINTNEXTLINE(misc-no-recursion): as deep as regions nest.
  absl::Status Split(Graph& graph) {
    std::vector<std::vector<Node*>> turns = TurnsOf(graph);
    for (const std::vector<Node*>& turn : turns) {
      for (Node* node : turn) node->MoveToEnd(graph);
    }
    for (size_t i = 0; i < turns.size(); ++i) {
      if (IsTargets(i)) {
        GRAPHIR_RETURN_IF_ERROR(MakePart(turns[i]));
        continue;
      }
      for (const Node* node : turns[i]) {
        for (const auto& region : node->regions())
          GRAPHIR_RETURN_IF_ERROR(Split(*region));
      }
    }
    return absl::OkStatus();
  }

  bool changed() const { return changed_; }

 private:
  // The sides take turns, and what stays goes first.
  static bool IsTargets(size_t turn) { return turn % 2 == 1; }

  std::vector<std::vector<Node*>> TurnsOf(Graph& graph) const {
    std::vector<std::vector<Node*>> turns;
    HashMap<const Node*, size_t> turn_of;
    size_t last_effect = 0;
    for (Node& node : graph.nodes()) {
      const bool has_effect =
          context_.effects().EffectOf(node) == Effect::kUnknown;
      size_t turn = has_effect ? last_effect : 0;
      ForEachOperand(node, [&](const Value& value) {
        const auto found = turn_of.find(value.producer());
        if (found != turn_of.end()) turn = std::max(turn, found->second);
      });
      if (IsTargets(turn) != CanTake(node)) ++turn;
      if (has_effect) last_effect = turn;
      turn_of.emplace(&node, turn);
      turns.resize(std::max(turns.size(), turn + 1));
      turns[turn].push_back(&node);
    }
    return turns;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as regions nest.
  bool CanTake(const Node& node) const {
    const auto is_pinned = [](const Value* v) { return v && v->is_pinned(); };
    const bool is_listed = !target_.legal.FormsOf(node.op()).empty();
    if ((context_.module().FindFunction(node.op()) && !is_listed) ||
        std::ranges::any_of(node.outputs(), is_pinned) ||
        !CheckLegal(node, target_).ok())
      return false;
    for (const auto& region : node.regions()) {
      for (const Node& inner : region->nodes()) {
        if (!CanTake(inner)) return false;
      }
    }
    return true;
  }

  absl::Status MakePart(const std::vector<Node*>& nodes) {
    const auto next_name = [&] {
      return Op(target_.name,
                absl::StrCat(legalize::kPartPrefix, next_number_++));
    };
    Op op = next_name();
    while (context_.module().FindFunction(op)) op = next_name();
    context_.Count("part");
    context_.Count("nodes", std::ssize(nodes));
    changed_ = true;
    return Outline(nodes, op).status();
  }

  PassContext& context_;
  const Target& target_;
  int64_t next_number_ = 0;
  bool changed_ = false;
};

// A Constant node outside the parts would hide its data from them.
void MakeConstantsValues(Node& node) {
  Value* value = Applies(node, ops::kConstant) ? node.output(0) : nullptr;
  const std::optional<Tensor> data =
      value ? ViewConstant(*value) : std::nullopt;
  if (!data) return;
  value->ReplaceAllUsesWith(node.graph().AddConstant(*data, value->name()));
  node.Erase();
}

Pass::Result PartitionModule(PassContext& context) {
  Module& module = context.module();
  const Target& target = context.target();
  if (circle::IsCircle(module))
    return absl::InvalidArgumentError("only an ONNX model can hold parts");
  if (target.legal.empty() && !target.limits) {
    return absl::InvalidArgumentError(
        absl::StrCat("target ", target.name,
                     " has no table of operators; write one as a target file"));
  }
  if (target.name.starts_with("ai.onnx") || target.name == ort::kDomain) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the domain ", target.name, " is taken; give the target another name"));
  }
  const size_t nodes_before = module.num_nodes();
  GRAPHIR_ASSIGN_OR_RETURN(const bool inlined,
                           legalize::InlineCalls(context, target.name));
  if (inlined) InferTypes(module);
  ForEachNode(module.main(), MakeConstantsValues);
  Partitioner partitioner(context);
  GRAPHIR_RETURN_IF_ERROR(partitioner.Split(module.main()));
  return inlined || partitioner.changed() || module.num_nodes() != nodes_before;
}

}  // namespace

Pass Partition() { return {"partition", PartitionModule}; }

}  // namespace graphir
