#include "graphir/passes/dce.h"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/common/values.h"

namespace graphir {
namespace {

class DeadCodeEliminator {
 public:
  explicit DeadCodeEliminator(PassContext& context) : context_(context) {}

  bool Run() {
    Module& module = context_.module();
    for (const auto& graph : module.entry_graphs()) Sweep(*graph);
    for (const auto& function : module.functions()) {
      if (function->body().notes().FindFormatField(circle::kPinnedKey))
        Keep(*function);
    }
    // Sweeping a function may find more that are called.
    while (!unswept_.empty()) {
      const Function* function = unswept_.back();
      unswept_.pop_back();
      for (const auto& graph : function->graphs()) Sweep(*graph);
    }
    // Training graphs are not looked into, and may call any function.
    if (!module.notes().FindFormatField("onnx.training_info")) {
      module.EraseFunctionsIf([&](const Function& function) {
        if (called_.contains(&function)) return false;
        ++functions_;
        return true;
      });
    }
    context_.Count("nodes", nodes_);
    context_.Count("initializers", initializers_);
    context_.Count("outputs", outputs_);
    context_.Count("functions", functions_);
    return nodes_ + initializers_ + outputs_ + functions_ > 0;
  }

 private:
  void Keep(const Function& function) {
    if (called_.insert(&function).second) unswept_.push_back(&function);
  }

  // Backwards, so that each node's users have been dealt with before it is.
  void Sweep(Graph& graph) {
    for (Node& node : graph.reversed_nodes()) {
      if (context_.effects().IsRemovable(node)) {
        node.Erase();
        ++nodes_;
        continue;
      }
      DropOptionalOutputs(node);
      DropRegionResults(node);
      for (const auto& region : node.regions()) Sweep(*region);
      ForEachCallee(node, [&](const Function& callee) { Keep(callee); });
    }
    for (Value& constant : graph.constants()) {
      if (!constant.is_dead()) continue;
      graph.EraseConstant(constant);
      ++initializers_;
    }
  }

  void DropOptionalOutputs(Node& node) {
    const OpInfo* info = node.outputs().size() > 1 ? FindOpInfo(node) : nullptr;
    if (!info) return;
    const int64_t before = outputs_;
    for (const size_t index : info->droppable_outputs) {
      if (!node.output(index) || !node.output(index)->is_dead()) continue;
      node.OmitOutput(index);
      ++outputs_;
    }
    while (outputs_ > before && node.outputs().size() > 1 &&
           !node.outputs().back()) {
      node.EraseOutput(node.outputs().size() - 1);
    }
  }

  // Lets what a region computes only for an unused result die too.
  void DropRegionResults(Node& node) {
    size_t first = 0;   // The node's first output that may go.
    size_t offset = 0;  // How many more outputs each region has in front.
    if (Applies(node, ops::kLoop) && node.inputs().size() >= 2) {
      first = node.inputs().size() - 2;  // Carried values feed the next trip.
      offset = 1;
    } else if (!Applies(node, ops::kIf)) {
      return;
    }
    // A branch that a caller supplies is no region, and cannot be changed.
    const size_t num_regions = offset == 1 ? 1 : 2;
    if (node.regions().size() != num_regions ||
        std::ranges::any_of(node.regions(), [&](const auto& region) {
          return region->outputs().size() != node.outputs().size() + offset;
        })) {
      return;
    }
    // Erasing an output moves all that stay behind it.
    constexpr size_t kMostMoved = 1024;
    for (size_t i = node.outputs().size(); i-- > first;) {
      if (node.outputs().size() == 1 || node.outputs().size() - i > kMostMoved)
        break;
      if (IsUsed(node.output(i))) continue;
      node.EraseOutput(i);
      for (const auto& region : node.regions()) region->EraseOutput(i + offset);
      ++outputs_;
    }
  }

  PassContext& context_;
  std::unordered_set<const Function*> called_;
  std::vector<const Function*> unswept_;
  int64_t nodes_ = 0;
  int64_t initializers_ = 0;
  int64_t outputs_ = 0;
  int64_t functions_ = 0;
};

}  // namespace

Pass EliminateDeadCode() {
  const auto run = [](PassContext& context) {
    return DeadCodeEliminator(context).Run();
  };
  return Pass("dce", run).KeepingTypes();
}

}  // namespace graphir
