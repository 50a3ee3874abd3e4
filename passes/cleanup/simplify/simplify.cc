#include "graphir/passes/simplify.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/simplify/duplicates.h"
#include "passes/cleanup/simplify/hazards.h"
#include "passes/cleanup/simplify/input_sizes.h"
#include "passes/cleanup/simplify/rules.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"
#include "passes/common/doubtful_sizes.h"

namespace graphir {
namespace simplify {
namespace {

constexpr int64_t kAnyConstantOpset = 9;

bool IsStandard(const Node& node) {
  return node.op().domain().empty() && node.input(0) && node.output(0) &&
         Applies(node, node.op());
}

// Quantised arithmetic stays as it is.
bool IsSimpleBuiltin(const Node& node) {
  if (!builtins::IsBuiltin(node) || !node.input(0) || !node.output(0) ||
      node.output(0)->is_pinned())
    return false;
  return builtins::IsAllPlain(node) || KindOf(node) != node.op();
}

// ONNX's checker refuses a stale shape once it can work out the true one. The
// model's interface stays as it was declared.
void DropStaleShapes(Graph& graph) {
  const auto mend = [](auto& holder, const Type& inferred) {
    const Type& declared = holder.declared_type();
    if (declared.rank() && inferred.element_type() == declared.element_type() &&
        !AreCompatible(declared, inferred))
      holder.set_declared_type(Type::UnrankedTensor(declared.element_type()));
  };
  if (circle::IsCircle(graph.module())) return;
  for (const Node& node : graph.nodes()) {
    for (Value* output : node.outputs()) {
      if (output) mend(*output, output->type());
    }
  }
  if (!graph.parent()) return;
  for (GraphOutput& output : graph.outputs())
    mend(output, output.value().type());
}

std::vector<Rule> AllRules(RuleSet set) {
  std::vector<Rule> all;
  for (const auto group :
       {ActivationRules, ArithmeticRules, LayerRules, LayoutRules}) {
    for (Rule& rule : group(set)) all.push_back(std::move(rule));
  }
  return all;
}

template <RuleSet kSet>
std::span<const Rule> RulesOf() {
  static const absl::NoDestructor kRules(AllRules(kSet));
  return *kRules;
}

std::span<const Rule> RulesFor(const SimplifyOptions& options,
                               const PassContext& context) {
  using enum RuleSet;
  if (!options.chains) return {};
  if (!circle::IsCircle(context.module())) return RulesOf<kStandard>();
  return context.target().format == "circle" ? RulesOf<kCircle>()
                                             : RulesOf<kTflite>();
}

// What a sweep remembers of the nodes of one graph.
struct Memory {
  Duplicates duplicates;
  InputSizes sizes;
};

class Sweep {
 public:
  Sweep(const SimplifyOptions& options, PassContext& context)
      : options_(options),
        context_(context),
        budget_(options.max_growth, context),
        doubtful_(context.module()),
        has_defaults_(std::ranges::any_of(
            context.module().main().inputs(),
            [](const Value* input) { return input->initializer(); })),
        rules_(RulesFor(options, context), context) {}

  Pass::Result Run() {
    Module& module = context_.module();
    // A repeated symbol cannot be trusted: exports with past keys have called
    // two different lengths "sequence".
    const bool distrust = (options_.shapes || options_.identities ||
                           options_.chains || options_.constant_ifs) &&
                          !RepeatedSymbols(module).empty();
    if (distrust) InferTypes(module, {.trust_symbols = false});
    if (options_.fold_constants || options_.shapes)
      spared_ = NodesToSpare(context_);
    for (const auto& graph : module.entry_graphs())
      GRAPHIR_RETURN_IF_ERROR(SweepGraph(*graph));
    for (const auto& function : module.functions()) {
      // Its constants are Constant nodes, which at first held only floats.
      if (function->body().opset().value_or(kAnyConstantOpset) >=
          kAnyConstantOpset)
        GRAPHIR_RETURN_IF_ERROR(SweepGraph(function->body()));
    }
    rules_.NoteNearMisses();
    if (distrust || forgot_sizes_ ||
        (changes_ > 0 && !module.functions().empty()))
      InferTypes(module);
    if (changes_ > 0) ForEachGraph(module, DropStaleShapes);
    return changes_ > 0;
  }

 private:
  absl::Status SweepGraph(Graph& graph) {
    MergeConstantsOf(graph);
    const int64_t changes_before = changes_;
    Memory memory{Duplicates(context_, graph.num_nodes()),
                  InputSizes(graph, context_)};
    std::vector<uint32_t> pending;  // The next is last.
    for (const Node& node : graph.reversed_nodes())
      pending.push_back(node.id());
    while (!pending.empty()) {
      Node* node = context_.module().FindNode(pending.back());
      pending.pop_back();
      if (!node || context_.effects().IsRemovable(*node) ||
          spared_.contains(node->id()))
        continue;
      // What was simplified before it may have made more of its shapes known.
      if (changes_ > 0 || forgot_sizes_) InferTypes(*node);
      forgot_sizes_ |= doubtful_.Forget(*node);
      std::vector<uint32_t> fresh;
      GRAPHIR_ASSIGN_OR_RETURN(const bool changed, Visit(*node, memory, fresh));
      changes_ += changed ? 1 : 0;
      pending.insert(pending.end(), fresh.rbegin(), fresh.rend());
    }
    if (changes_ > changes_before) MergeConstantsOf(graph);
    return absl::OkStatus();
  }

  void MergeConstantsOf(Graph& graph) {
    if (options_.cse && MergeConstants(graph, context_)) ++changes_;
  }

  // Lists the nodes that take its place in `fresh`.
  Pass::Result Visit(Node& node, Memory& memory, std::vector<uint32_t>& fresh) {
    if (!node.regions().empty()) {
      if (options_.constant_ifs && InlineIf(node, context_, fresh)) return true;
      const int64_t changes_before = changes_;
      for (const auto& region : node.regions())
        GRAPHIR_RETURN_IF_ERROR(SweepGraph(*region));
      if (changes_ > changes_before) InferTypes(node);
      forgot_sizes_ |= doubtful_.Forget(node);
      return false;
    }
    if (HasOrdinaryOutputs(node)) {
      if (options_.fold_constants &&
          FoldNode(node, context_, budget_, half_chains_))
        return true;
      if (options_.shapes && FoldKnownShape(node, context_)) return true;
    }
    if ((IsStandard(node) && HasOrdinaryOutputs(node)) ||
        IsSimpleBuiltin(node)) {
      const uint32_t first_new = context_.module().node_id_limit();
      GRAPHIR_ASSIGN_OR_RETURN(const bool rewritten, RewriteNode(node, memory));
      for (uint32_t id = first_new;
           rewritten && id < context_.module().node_id_limit(); ++id)
        fresh.push_back(id);
      if (rewritten) return true;
    }
    if (options_.cse && memory.duplicates.MergeNode(node)) return true;
    if (options_.fold_constants && has_defaults_)
      NoteBlockingDefaults(node, context_);
    return false;
  }

  Pass::Result RewriteNode(Node& node, Memory& memory) {
    const bool is_standard = !builtins::IsBuiltin(node);
    Pass::Result done = false;
    // Takes a step's result, and says whether to stop there.
    const auto ends = [&](Pass::Result result) {
      if (result.ok() && !*result) return false;
      done = std::move(result);
      return true;
    };
    const auto& on = options_;
    const bool ended =
        (on.identities && ends(RemoveIdentity(node, context_))) ||
        (on.identities && ends(DelayExpand(node, context_))) ||
        (on.shapes && ends(memory.duplicates.ReuseShape(node))) ||
        (on.shapes && is_standard && ends(memory.sizes.Shorten(node))) ||
        (on.shapes && is_standard && ends(RemoveGrid(node, context_))) ||
        (on.chains && ends(MergeChain(node, context_))) ||
        (on.chains && is_standard && ends(TakeLastState(node, context_))) ||
        (on.shapes && ends(FixReshape(node, context_))) ||
        (on.scales && ends(FoldAffine(node, context_, on.max_growth))) ||
        (on.scales && is_standard && ends(ScaleDense(node, context_))) ||
        (on.chains && !is_standard &&
         ends(UseFullyConnected(node, context_, on.max_growth)));
    return ended ? done : rules_.Visit(node);
  }

  const SimplifyOptions& options_;
  PassContext& context_;
  FoldBudget budget_;
  const DoubtfulSizes doubtful_;
  const bool has_defaults_;
  RuleApplier rules_;
  HalfChains half_chains_;
  HashSet<uint32_t> spared_;
  int64_t changes_ = 0;
  bool forgot_sizes_ = false;
};

Pass SweepPass(std::string name, const SimplifyOptions& options) {
  const auto run = [options](PassContext& context) {
    return Sweep(options, context).Run();
  };
  return Pass(std::move(name), run).KeepingTypes();
}

constexpr SimplifyOptions kNoSteps = {false, false, false, false,
                                      false, false, false};

}  // namespace
}  // namespace simplify

Pass Simplify(const SimplifyOptions& options) {
  return simplify::SweepPass("simplify", options);
}

Pass FoldConstants(const FoldConstantsOptions& options) {
  SimplifyOptions steps = simplify::kNoSteps;
  steps.fold_constants = true;
  steps.max_growth = options.max_growth;
  return simplify::SweepPass("fold-constants", steps);
}

Pass EliminateCommonSubexpressions() {
  SimplifyOptions options = simplify::kNoSteps;
  options.cse = true;
  return simplify::SweepPass("cse", options);
}

}  // namespace graphir
