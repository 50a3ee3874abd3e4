#include "lib/pattern/rule_index.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/arithmetic.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/reduction.h"
#include "lib/pattern/rule_definition.h"
#include "lib/support/hash_tables.h"

namespace graphir::pattern::internal {
namespace {

using OpCounts = HashMap<Op, int64_t>;
using OpSet = HashSet<Op>;

// Operators of which every match has one, and how many such nodes there are.
struct Anchors {
  OpSet ops;
  int64_t count = 0;
};

// The operators that may anchor `expr` itself. Arithmetic has none.
std::vector<Op> AnchorsOf(const Expr& expr) {
  if (!expr.op || !expr.forms.empty()) return {};
  return expr.is_reduction ? ReducersOf(*expr.op) : std::vector{*expr.op};
}

// Nothing for plain arithmetic, whose operators a graph may spell otherwise.
std::optional<Anchors> RarestIn(const Expr& expr, const OpCounts& counts) {
  std::optional<Anchors> best;
  if (expr.is_choice()) {
    best.emplace();
    for (const Tree& choice : expr.operands) {
      const std::optional<Anchors> part = RarestIn(choice.expr(), counts);
      if (!part) return std::nullopt;
      best->ops.insert(part->ops.begin(), part->ops.end());
      best->count += part->count;
    }
    return best;
  }
  for (const Op op : AnchorsOf(expr)) {
    if (!best) best.emplace();
    best->ops.insert(op);
    if (const auto it = counts.find(op); it != counts.end())
      best->count += it->second;
  }
  for (const Tree& operand : expr.operands) {
    std::optional<Anchors> part = RarestIn(operand.expr(), counts);
    if (part && (!best || part->count < best->count)) best = std::move(part);
  }
  return best;
}

void AddOps(const Expr& expr, OpSet& set) {
  if (expr.op) set.insert(*expr.op);
  if (expr.is_reduction) {
    for (const Op op : AnchorsOf(expr)) set.insert(op);
    for (const Op op : ReductionFollowers()) set.insert(op);
  }
  if (!expr.forms.empty()) {
    for (const Op op : ArithmeticOps()) set.insert(op);
  }
}

void AddRootOps(const Expr& expr, OpSet& set) {
  if (expr.op) return AddOps(expr, set);
  for (const Tree& operand : expr.operands) AddRootOps(operand.expr(), set);
}

// The most nodes that can lie on a path down from the root, casts aside.
int HeightOf(const Expr& expr) {
  int height = 0;
  for (const Tree& operand : expr.operands) {
    height = std::max(height, HeightOf(operand.expr()));
  }
  if (!expr.forms.empty()) return height + static_cast<int>(kMaxOperands);
  if (expr.is_reduction) return height + 3;
  return expr.op ? height + 1 : height;
}

bool IsCast(Op op) { return op == ops::kCast || op == ops::kCastLike; }

// A pattern may name a node by this operator, or by the node's own.
Op MeantOp(const Node& node) {
  if (node.op().domain().empty())
    return RootExponent(node) ? ops::kSqrt : node.op();
  const std::optional<ArithmeticView> arithmetic = ViewArithmetic(node);
  return arithmetic ? arithmetic->op : StandardOp(node);
}

}  // namespace

RuleIndex::RuleIndex(std::span<const Rule> rules, const Module& module,
                     bool explain) {
  OpCounts counts;
  // Going by id is faster than following the list of nodes, as the CPU can
  // overlap the loads.
  for (uint32_t id = 0, end = module.node_id_limit(); id < end; ++id) {
    const Node* node = module.FindNode(id);
    if (!node) continue;
    ++counts[node->op()];
    if (const Op meant = MeantOp(*node); meant != node->op()) ++counts[meant];
  }
  for (const Rule& rule : rules) {
    const Expr& root = RuleDefinition::Of(rule).patterns.front().expr();
    Footprint footprint{.height = HeightOf(root)};
    AddRootOps(root, footprint.root_ops);
    std::optional<Anchors> rarest = RarestIn(root, counts);
    OpSet anchors = rarest ? std::move(rarest->ops) : footprint.root_ops;
    ForEachExpr(root, [&](const Expr& expr) {
      AddOps(expr, footprint.all_ops);
      if (!explain) return;
      for (const Op op : AnchorsOf(expr)) anchors.insert(op);
    });
    footprint.through_casts = RuleDefinition::Of(rule).through_casts;
    if (footprint.through_casts)
      footprint.all_ops.insert({ops::kCast, ops::kCastLike});
    for (const Op op : anchors) {
      rules_by_anchor_[op].push_back(footprints_.size());
      has_anchors_ |= counts.contains(op);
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
    const auto offer =
        producer ? offered_.find(producer->id()) : offered_.end();
    if (offer == offered_.end()) continue;
    for (Lead lead : offer->second) {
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
  if (!leads.empty()) offered_.insert_or_assign(node.id(), std::move(leads));
}

}  // namespace graphir::pattern::internal
