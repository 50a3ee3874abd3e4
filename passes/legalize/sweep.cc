#include "passes/legalize/sweep.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/pass/refuse.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/simplify.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/common/values.h"
#include "passes/legalize/appends.h"
#include "passes/legalize/planner.h"

namespace graphir::legalize {
namespace {

// A plan is no longer than 12 steps, but a site may differ from its trial.
constexpr int kMostSteps = 24;
constexpr int kMostRounds = 16;

// The functions that `graph` calls, and so on, not through those that `stops`.
void AddCallees(Graph& graph, const std::function<bool(const Function&)>& stops,
                HashSet<const Function*>& callees) {
  for (std::vector<Graph*> pending = {&graph}; !pending.empty();) {
    Graph& next = *pending.back();
    pending.pop_back();
    ForEachNode(next, [&](const Node& node) {
      ForEachCallee(node, [&](Function& callee) {
        if (!stops(callee) && callees.insert(&callee).second)
          pending.push_back(&callee.body());
      });
    });
  }
}

// A function that the target has as an operator only says what that computes,
// so the target runs neither its body nor what only such bodies call.
void ForEachNodeToRun(const Module& module, const Target& target,
                      const std::function<void(Node&)>& visit) {
  const auto is_operator = [&](const Function& function) {
    return !IsPart(function.op(), target) &&
           !target.legal.FormsOf(function.op()).empty();
  };
  HashSet<const Function*> defining;
  for (const auto& function : module.functions()) {
    if (is_operator(*function) && defining.insert(&*function).second)
      AddCallees(function->body(), is_operator, defining);
  }
  HashSet<const Function*> called;
  if (!defining.empty()) AddCallees(module.main(), is_operator, called);
  ForEachNode(module, [&](Node& node) {
    const Function* function =
        defining.empty() ? nullptr : node.graph().function();
    if (!defining.contains(function) || called.contains(function)) visit(node);
  });
}

class Sweeper {
 public:
  Sweeper(PassContext& context, const Target& wanted)
      : context_(context), wanted_(wanted), planner_(context, wanted) {}

  Pass::Result Run() {
    std::vector<uint32_t> ids;
    ForEachNodeToRun(context_.module(), wanted_,
                     [&](const Node& node) { ids.push_back(node.id()); });
    // A host's rule must find the operands that it matches as they were.
    if (std::ranges::any_of(
            wanted_.decompositions,
            [](const Decomposition& each) { return !each.name.empty(); }))
      std::ranges::reverse(ids);
    return VisitAll(ids, 0);
  }

 private:
  // NOLINTBEGIN(misc-no-recursion): at most kMostSteps deep.
  Pass::Result VisitAll(const std::vector<uint32_t>& ids, int depth) {
    bool changed = false;
    for (const uint32_t id : ids) {
      Node* node = context_.module().FindNode(id);
      if (!node || depth > kMostSteps) continue;
      GRAPHIR_ASSIGN_OR_RETURN(const bool result, Visit(*node, depth));
      changed |= result;
    }
    return changed;
  }

  Pass::Result Visit(Node& node, int depth) {
    Module& module = context_.module();
    if (has_copied_) InferTypes(node);
    if (planner_.Check(node, foldables_).ok() ||
        context_.effects().IsRemovable(node))
      return false;
    GRAPHIR_ASSIGN_OR_RETURN(const bool copied, CopyBodies(node));
    // The copies need folding before their types tell what they are.
    if (copied) return has_copied_ = true;
    const uint32_t first_new = module.node_id_limit();
    GRAPHIR_ASSIGN_OR_RETURN(const bool stepped, planner_.Step(node));
    if (!stepped) return false;
    // Only new nodes may yet be folded. The rest go in the trial's order.
    std::vector<uint32_t> fresh;
    for (uint32_t id = first_new; id < module.node_id_limit(); ++id) {
      const Node* added = module.FindNode(id);
      if (added && !foldables_.Add(*added)) fresh.push_back(id);
    }
    std::ranges::reverse(fresh);
    GRAPHIR_RETURN_IF_ERROR(VisitAll(fresh, depth + 1).status());
    return true;
  }
  // NOLINTEND(misc-no-recursion)

  // These steps have no plan, and so cannot tell whether they will do any good.
  Pass::Result CopyBodies(Node& node) {
    if (wanted_.has_fallback) return false;
    if (appends_.Resolve(node, context_)) return true;
    if (!node.regions().empty()) return Unroll(node, context_);
    const Op op = node.op();
    if (std::ranges::count(inlined_, op) == 0 || !Validate(node).ok() ||
        !InlineDefinition(node))
      return false;
    context_.Count(op.name());
    return true;
  }

  PassContext& context_;
  const Target& wanted_;
  const std::vector<Op> inlined_ = InlinedOperators();
  Planner planner_;
  Foldables foldables_;
  Appends appends_;
  bool has_copied_ = false;
};

std::vector<Node*> IllegalNodes(const Module& module, const Target& wanted) {
  std::vector<Node*> illegal;
  ForEachNodeToRun(module, wanted, [&](Node& node) {
    if (!CheckLegal(node, wanted).ok()) illegal.push_back(&node);
  });
  return illegal;
}

// A fallback is the usual place for arithmetic on sizes, for control flow and
// for a user's own operators.
bool IsWorthANote(const Node& node) {
  return FindOpInfo(node) && node.regions().empty() && node.output(0) &&
         IsFloat(ElementOf(node.output(0)));
}

Pass::Result ReportIllegal(const Target& wanted, PassContext& context) {
  Planner planner(context, wanted);
  const std::vector<Node*> illegal = IllegalNodes(context.module(), wanted);
  for (Node* node : illegal) {
    if (!wanted.has_fallback || IsWorthANote(*node))
      context.NoteRefusal(node->op().name(), planner.Obstacle(*node), *node);
  }
  return !illegal.empty();
}

}  // namespace

bool IsPart(Op op, const Target& target) {
  return op.domain() == target.name && op.name().starts_with(kPartPrefix);
}

Target WithoutLimits(Target target) {
  target.legal = {};
  target.limits = nullptr;
  target.has_fallback = false;
  return target;
}

Pass Sweep(std::string name, const Target& wanted) {
  const auto run = [wanted](PassContext& context) {
    return Sweeper(context, wanted).Run();
  };
  return Pass(std::move(name), run).ForTarget(WithoutLimits(wanted));
}

Pass::Result MakeLegal(const Target& wanted, std::string_view failure,
                       PassContext& context) {
  Module& module = context.module();
  if (IllegalNodes(module, wanted).empty()) return false;
  const Pass sweep = Sweep("", wanted);
  const Pass cleanup =
      Pass::Repeat(
          {Simplify({.max_growth = kMostFoldedGrowth}), EliminateDeadCode()})
          .ForTarget(wanted)
          .Quiet();
  bool changed = false;
  for (int round = 0; round < kMostRounds; ++round) {
    // With a fallback, most models have illegal nodes and nothing to gain.
    if (round > 0 || !wanted.has_fallback) {
      GRAPHIR_ASSIGN_OR_RETURN(const bool cleaned, cleanup.Run(context));
      changed |= cleaned;
    }
    GRAPHIR_ASSIGN_OR_RETURN(const bool swept, sweep.Run(context));
    if (!swept) break;
    changed = true;
    InferTypes(module);
  }
  const Pass report("", std::bind_front(ReportIllegal, std::cref(wanted)));
  GRAPHIR_ASSIGN_OR_RETURN(
      const bool is_stuck,
      report.ForTarget(WithoutLimits(wanted)).Run(context));
  if (is_stuck && !wanted.has_fallback)
    return absl::InvalidArgumentError(failure);
  return changed;
}

std::vector<Op> InlinedOperators() {
  std::vector<Op> all;
  for (const char* name :
       {"AffineGrid", "BlackmanWindow", "CenterCropPad", "HammingWindow",
        "HannWindow", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"})
    all.emplace_back(name);
  return all;
}

std::string WhyNoRoomFor(double count, const Module& module) {
  const int64_t limit = module.limits().added_nodes;
  if (static_cast<double>(module.num_nodes()) + count <= limit) return "";
  return absl::StrCat("needs too many nodes (limit added-nodes=", limit, ")");
}

absl::Status Validate(const Node& node) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  return schemas ? schemas->Validate(node) : absl::OkStatus();
}

}  // namespace graphir::legalize
