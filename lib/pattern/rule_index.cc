#include "lib/pattern/rule_index.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/arithmetic.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/matcher.h"
#include "lib/pattern/reduction.h"
#include "lib/pattern/rule_definition.h"
#include "lib/pattern/spelling.h"
#include "lib/support/hash_tables.h"

namespace graphir::pattern::internal {
namespace {

using OpSet = HashSet<Op>;

// Operators of which every match has one, and how many such nodes there are.
struct Anchors {
  OpSet ops;
  int64_t count = 0;
  std::vector<const Expr*> calls;  // That name them.
};

// Reads patterns with one module's operators in mind.
class Census {
 public:
  explicit Census(const Module& module) : module_(module) {
    bool has_other_names = Dialect::Of(module) != nullptr;
    for (const Op op : module.operators()) {
      counts_[op] += static_cast<int64_t>(module.num_nodes(op));
      // A power may be a root.
      if (op == ops::kPow)
        counts_[ops::kSqrt] += static_cast<int64_t>(module.num_nodes(op));
      const OpInfo* info = OpRegistry::Of(module).Find(op);
      has_other_names |= info && info->as_standard;
    }
    if (!has_other_names) return;
    ForEachNode(module, [&](const Node& node) {
      if (const Op meant = MeantOp(node); meant != node.op()) ++counts_[meant];
    });
  }

  bool Has(Op op) const { return counts_.contains(op); }

  // The operators that may anchor `expr` itself. Arithmetic has none.
  std::vector<Op> AnchorsOf(const Expr& expr) const {
    if (!expr.is_call() || !expr.forms.empty()) return {};
    std::vector<Op> ops =
        expr.op ? std::vector{*expr.op}
                : OperatorsIn(expr.among.value_or(Operators()), module_);
    if (ops.empty())
      std::ranges::copy(std::views::keys(counts_), std::back_inserter(ops));
    if (expr.is_reduction && std::ranges::count(ops, ops::kReduceMean) > 0)
      std::ranges::copy(ReducersOf(ops::kReduceMean), std::back_inserter(ops));
    return ops;
  }

  // Nothing for plain arithmetic, whose operators a graph may spell otherwise.
  std::optional<Anchors> RarestIn(const Expr& expr) {
    // A pattern may use one part many times.
    if (const auto known = rarest_.find(&expr); known != rarest_.end())
      return known->second;
    std::optional<Anchors> rarest = FindRarest(expr);
    rarest_.emplace(&expr, rarest);
    return rarest;
  }

  void AddOps(const Expr& expr, OpSet& set) const {
    for (const Op op : AnchorsOf(expr)) set.insert(op);
    if (expr.is_reduction) {
      for (const Op op : ReductionFollowers()) set.insert(op);
    }
    if (!expr.forms.empty()) {
      for (const Op op : ArithmeticOps()) set.insert(op);
    }
  }

  void AddRootOps(const Expr& expr, OpSet& set) const {
    if (expr.is_call()) return AddOps(expr, set);
    for (const Tree& operand : expr.operands) AddRootOps(operand.expr(), set);
  }

 private:
  std::optional<Anchors> FindRarest(const Expr& expr) {
    if (expr.kind == Kind::kThrough) return RarestIn(expr.operands[0].expr());
    std::optional<Anchors> best;
    if (expr.is_choice()) {
      best.emplace();
      for (const Tree& choice : expr.operands) {
        const std::optional<Anchors> part = RarestIn(choice.expr());
        if (!part) return std::nullopt;
        best->ops.insert(part->ops.begin(), part->ops.end());
        best->count += part->count;
        std::ranges::copy(part->calls, std::back_inserter(best->calls));
      }
      return best;
    }
    for (const Op op : AnchorsOf(expr)) {
      if (!best) best = {.calls = {&expr}};
      best->ops.insert(op);
      if (const auto it = counts_.find(op); it != counts_.end())
        best->count += it->second;
    }
    for (const Tree& operand : expr.operands) {
      std::optional<Anchors> part = RarestIn(operand.expr());
      if (part && (!best || part->count < best->count)) best = std::move(part);
    }
    return best;
  }

  const Module& module_;
  HashMap<Op, int64_t> counts_;
  HashMap<const Expr*, std::optional<Anchors>> rarest_;
};

// The most nodes that can lie on a path down from the root, casts aside.
int HeightOf(const Expr& expr) {
  int height = 0;
  int last = 0;
  for (const Tree& operand : expr.operands) {
    last = HeightOf(operand.expr());
    height = std::max(height, last);
  }
  if (!expr.forms.empty()) return height + static_cast<int>(kMaxOperands);
  if (expr.is_reduction) return height + 3;
  if (expr.kind == Kind::kThrough)
    return height + static_cast<int>(kMostSteps) * last;
  return expr.is_call() ? height + 1 : height;
}

// Whether MeantOp could give `op` for a node of `module`, or the node has it.
bool MayMean(const Module& module, Op op) {
  return Dialect::Of(module) || MayHaveOperator(module, op) ||
         (op == ops::kSqrt && module.num_nodes(ops::kPow) > 0);
}

bool IsCast(Op op) { return op == ops::kCast || op == ops::kCastLike; }

// Whether `call` cannot match `node`, a standard operator, for its name or for
// the guard on its first operand.
bool PlainlyRejects(const Expr& call, const Node& node) {
  if (!call.op || call.is_reduction) return false;
  if (call.op != node.op()) return true;
  if (call.operands.empty() || !node.input(0)) return false;
  const Expr& first = call.operands.front().expr();
  return first.kind == Kind::kValue && first.guard.accepts &&
         !HasTrait(node, Trait::kCommutes) &&
         !first.guard.accepts(*node.input(0));
}

}  // namespace

RuleIndex::RuleIndex(std::span<const Rule> rules, const Module& module,
                     bool explain) {
  Census census(module);
  for (const Rule& rule : rules) {
    const Expr& root = RuleDefinition::Of(rule).patterns.front().expr();
    Footprint footprint{.height = HeightOf(root)};
    census.AddRootOps(root, footprint.root_ops);
    std::optional<Anchors> rarest = census.RarestIn(root);
    OpSet anchors = rarest ? std::move(rarest->ops) : footprint.root_ops;
    HashSet<const Expr*> seen;
    ForEachExpr(root, [&](const Expr& expr) {
      if (!seen.insert(&expr).second) return;
      census.AddOps(expr, footprint.all_ops);
      if (!explain) return;
      for (const Op op : census.AnchorsOf(expr)) anchors.insert(op);
    });
    footprint.through_casts = RuleDefinition::Of(rule).through_casts;
    if (footprint.through_casts) {
      footprint.all_ops.insert({ops::kCast, ops::kCastLike});
    } else if (rarest && !explain) {
      footprint.anchor_calls = std::move(rarest->calls);
    }
    for (const Op op : anchors) {
      rules_by_anchor_[op].push_back(footprints_.size());
      has_anchors_ |= census.Has(op);
    }
    all_ops_.insert(footprint.all_ops.begin(), footprint.all_ops.end());
    footprints_.push_back(std::move(footprint));
  }
}

Leads RuleIndex::LeadsAt(const Node& node) const {
  Leads leads;
  const auto add = [&](const Lead& lead) {
    auto* place = std::ranges::lower_bound(leads, lead.rule, {}, &Lead::rule);
    if (place == leads.end() || place->rule != lead.rule) {
      leads.insert(place, lead);
    } else if (place->reach < lead.reach) {
      *place = lead;
    }
  };
  const auto start_at = [&](Op anchor) {
    const auto it = rules_by_anchor_.find(anchor);
    if (it == rules_by_anchor_.end()) return;
    for (const uint32_t rule : it->second)
      add({rule, node.id(), footprints_[rule].height});
  };
  const Op meant = MeantOp(node);
  if (!all_ops_.contains(meant) && !all_ops_.contains(node.op())) return leads;
  start_at(meant);
  if (meant != node.op()) start_at(node.op());
  for (const Value* input : node.inputs()) {
    const Node* producer = input ? input->producer() : nullptr;
    if (!producer || producer->id() >= offers_.size()) continue;
    const uint32_t offer = offers_[producer->id()];
    if (offer == 0) continue;
    for (Lead lead : offered_[offer - 1]) {
      lead.reach -= IsCast(meant) ? 0 : 1;
      const OpSet& known = footprints_[lead.rule].all_ops;
      if (lead.reach > 0 &&
          (known.contains(meant) || known.contains(node.op())))
        add(lead);
    }
  }
  return leads;
}

bool RuleIndex::CanEndAt(const Lead& lead, const Node& node) const {
  const Footprint& footprint = footprints_[lead.rule];
  // A stretch in f64 is absorbed only together with the Cast that ends it.
  if (footprint.through_casts && IsCast(node.op()) && node.input(0) &&
      node.input(0)->type().element_type() == ElementType::kF64)
    return true;
  return footprint.root_ops.contains(node.op()) ||
         footprint.root_ops.contains(MeantOp(node));
}

void RuleIndex::HandOn(const Node& node, Leads leads) {
  if (leads.empty()) return;
  if (node.id() >= offers_.size())
    offers_.resize(node.graph().module().node_id_limit());
  offered_.push_back(std::move(leads));
  offers_[node.id()] = offered_.size();
  for (const Value* output : node.outputs()) {
    if (output) ExpectLeadsAtUsers(*output);
  }
}

bool RuleIndex::StartsLead(const Node& node) const {
  const Op meant = MeantOp(node);
  if (meant != node.op() || !meant.domain().empty()) {
    return rules_by_anchor_.contains(meant) ||
           rules_by_anchor_.contains(node.op());
  }
  const auto rules = rules_by_anchor_.find(meant);
  return rules != rules_by_anchor_.end() &&
         std::ranges::any_of(rules->second, [&](uint32_t rule) {
           const auto& calls = footprints_[rule].anchor_calls;
           return calls.empty() ||
                  !std::ranges::all_of(calls, [&](const Expr* call) {
                    return PlainlyRejects(*call, node);
                  });
         });
}

std::vector<uint32_t> RuleIndex::StartSweep(const Module& module) {
  offers_.clear();
  offered_.clear();
  may_have_leads_.assign(module.node_id_limit(), false);
  std::vector<uint32_t> ids;
  // The last sweep may have used up the anchors.
  if (std::ranges::none_of(std::views::keys(rules_by_anchor_),
                           [&](Op op) { return MayMean(module, op); }))
    return ids;
  ids.reserve(module.num_nodes());
  ForEachNode(module, [&](const Node& node) {
    ids.push_back(node.id());
    may_have_leads_[node.id()] = StartsLead(node);
  });
  return ids;
}

void RuleIndex::ExpectLeadsAtUsers(const Value& value) {
  if (may_have_leads_.empty()) return;
  for (const Use& use : value.uses()) {
    if (use.user() && !MayHaveLeads(use.user()->id()))
      may_have_leads_[use.user()->id()] = true;
  }
}

}  // namespace graphir::pattern::internal
