// Applies rules from a worklist until the module comes to rest.

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"
#include "lib/ir/limits.h"
#include "lib/pattern/definitions.h"
#include "lib/pattern/matcher.h"
#include "lib/pattern/replacer.h"
#include "lib/pattern/rule_index.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace pattern::internal {
namespace {

// So that rules may expand a tiny graph a long way.
constexpr int64_t kSpareNodes = 64;
// A sweep may visit every node to make one rewrite, so sweeps are bounded too.
constexpr int kSweepsPerRewrite = 4;

// The id of a node, and the index of a rule.
using NodeAndRule = std::pair<uint32_t, uint32_t>;

Node* OnlyUser(const Node& node) {
  const Value* value = node.output(0);
  return value && value->has_one_use() ? value->uses().begin()->user()
                                       : nullptr;
}

// How many nodes further on a longer match is looked for. A chain is followed
// step by step.
size_t CountExtensions(const Expr& root) {
  constexpr size_t kMost = 2;  // Such as a norm's scale and bias.
  if (root.kind == Kind::kThrough) return 1;
  size_t optionals = 0;
  ForEachExpr(root, [&](const Expr& expr) {
    if (expr.kind == Kind::kOptional) ++optionals;
  });
  return std::min(optionals, kMost);
}

}  // namespace

// Walks the module once, and calls back at each match.
class Sweeper {
 public:
  // Returns whether it changed the graph. A fallback overlaps a match of the
  // same rule that was declined.
  using OnMatch = absl::FunctionRef<absl::StatusOr<bool>(
      uint32_t rule, const Matcher&, bool is_fallback)>;

  Sweeper(std::span<const Rule> rules, const Module& module, bool explain)
      : rules_(rules),
        module_(module),
        explain_(explain),
        index_(rules, module, explain),
        defined_(DefinedOps(rules)),
        first_new_(module.node_id_limit()) {
    for (const Rule& rule : rules) {
      const RuleDefinition& definition = RuleDefinition::Of(rule);
      matchers_.emplace_back(definition);
      extensions_.push_back(
          CountExtensions(definition.patterns.front().expr()));
    }
  }

  // Nodes are visited in the order they run, and new nodes at once. So a
  // rewrite that enables another further on needs no second sweep.
  // Returns whether another sweep could find more.
  absl::StatusOr<bool> Sweep(OnMatch on_match) {
    if (!index_.has_anchors()) return false;
    again_ = false;
    misses_.clear();
    matched_.clear();
    std::vector<uint32_t> worklist = index_.StartSweep(module_);
    std::ranges::reverse(worklist);
    while (!worklist.empty()) {
      const uint32_t next = worklist.back();
      worklist.pop_back();
      Node* node = index_.MayHaveLeads(next) ? module_.FindNode(next) : nullptr;
      if (!node) continue;
      const uint32_t first_new = module_.node_id_limit();
      GRAPHIR_RETURN_IF_ERROR(Visit(*node, on_match).status());
      for (uint32_t id = module_.node_id_limit(); id > first_new; --id) {
        worklist.push_back(id - 1);
      }
    }
    return again_;
  }

  // For a caller that may have changed the graph since its last visit.
  absl::StatusOr<bool> VisitAlone(Node& node, OnMatch on_match) {
    if (!index_.has_anchors()) return false;
    held_.reset();
    if (!unmatched_.empty()) unmatched_.clear();
    return Visit(node, on_match);
  }

  // The last sweep's closest miss for each anchor, the closest first.
  std::vector<RankedMiss> TakeMisses() {
    std::vector<RankedMiss> misses;
    std::set<std::pair<std::string, std::string>> seen;
    for (auto& [key, ranked] : misses_) {
      if (!matched_.contains(key.first) &&
          seen.emplace(ranked.miss.rule, ranked.miss.ToString()).second) {
        misses.push_back(std::move(ranked));
      }
    }
    std::ranges::stable_sort(misses, std::greater(), &RankedMiss::closeness);
    return misses;
  }

 private:
  absl::StatusOr<bool> Visit(Node& node, OnMatch on_match) {
    if (!defined_.empty() && IsWithinDefinition(node, defined_)) return false;
    Leads unspent;
    // If a rule waits for a longer match further on, so do the later rules,
    // which could otherwise take a part of its site.
    bool waits = false;
    for (const Lead& lead : index_.LeadsAt(node)) {
      Matcher& matcher = matchers_[lead.rule];
      const bool once = RuleDefinition::Of(rules_[lead.rule]).once;
      bool can_end = index_.CanEndAt(lead, node) && !node.is_dead() &&
                     !(once && node.id() >= first_new_);
      waits = waits || (can_end && MatchesLonger(lead, node));
      can_end &= !waits;
      const bool matches = can_end && Matches(lead, node);
      GRAPHIR_RETURN_IF_ERROR(matcher.misuse());
      if (!matches) {
        if (can_end && explain_) {
          held_.reset();
          NoteMiss(lead, matcher.ExplainAt(node));
        }
        unspent.push_back(lead);
        continue;
      }
      // The lead ends here even if the site is refused, so that a longer
      // product does not count as another site.
      const std::span<Node* const> nodes = matcher.result().nodes();
      if (explain_) {
        for (const Node* matched : nodes) matched_.insert(matched->id());
      }
      const std::pair site(node.id(), lead.rule);
      if (declined_.contains(site)) continue;
      const bool is_fallback =
          std::ranges::any_of(nodes, [&](const Node* part) {
            return in_declined_.contains({part->id(), lead.rule});
          });
      held_.reset();
      for (const Value* root : matcher.result().roots())
        index_.ExpectLeadsAtUsers(*root);
      GRAPHIR_ASSIGN_OR_RETURN(const bool changed,
                               on_match(lead.rule, matcher, is_fallback));
      // A shorter match may have waited for one that is now declined.
      again_ |= changed || CanBeLonger(lead);
      if (changed) {
        if (once) declined_.insert(site);
        unmatched_.clear();
        return true;
      }
      declined_.insert(site);
      if (!CanBeLonger(lead)) continue;
      for (const Node* part : nodes)
        in_declined_.emplace(part->id(), lead.rule);
    }
    index_.HandOn(node, std::move(unspent));
    return false;
  }

  bool Matches(const Lead& lead, Node& node) {
    const std::pair site(node.id(), lead.rule);
    if (unmatched_.contains(site)) return false;
    if (held_ == site) return true;
    if (held_ && held_->second == lead.rule) held_.reset();
    if (matchers_[lead.rule].MatchAt(node)) {
      held_ = site;
      return true;
    }
    if (CanBeLonger(lead)) unmatched_.insert(site);
    return false;
  }

  // Whether the only user of `node`, or that one's, is an Optional part or a
  // further step of the same match. The longest is tried first, as it is the
  // one that will be rewritten.
  bool MatchesLonger(const Lead& lead, Node& node) {
    absl::InlinedVector<Node*, 2> ends;
    for (Node* end = &node; ends.size() < extensions_[lead.rule];) {
      end = NextEnd(lead, *end);
      if (!end) break;
      ends.push_back(end);
    }
    const Matcher& matcher = matchers_[lead.rule];
    return std::ranges::any_of(std::views::reverse(ends), [&](Node* end) {
      return !declined_.contains({end->id(), lead.rule}) &&
             Matches(lead, *end) && matcher.leftovers().empty() &&
             matcher.result().steps().size() < kMostSteps &&
             std::ranges::count(matcher.result().nodes(), &node) > 0;
    });
  }

  // The only user of `node`, Casts aside, if a match could end there.
  Node* NextEnd(const Lead& lead, const Node& node) const {
    Node* user = OnlyUser(node);
    if (user && !index_.CanEndAt(lead, *user) && ViewCast(*user))
      user = OnlyUser(*user);
    return user && &user->graph() == &node.graph() && !user->is_dead() &&
                   index_.CanEndAt(lead, *user)
               ? user
               : nullptr;
  }

  bool CanBeLonger(const Lead& lead) const {
    return extensions_[lead.rule] > 0;
  }

  void NoteMiss(const Lead& lead, std::optional<RankedMiss> miss) {
    if (!miss) return;
    const auto [it, added] =
        misses_.try_emplace({lead.anchor, lead.rule}, *miss);
    if (it->second.closeness < miss->closeness) it->second = *std::move(miss);
  }

  const std::span<const Rule> rules_;
  const Module& module_;
  const bool explain_;
  RuleIndex index_;
  const std::vector<Op> defined_;
  const uint32_t first_new_;
  std::vector<Matcher> matchers_;
  std::vector<size_t> extensions_;  // By rule.
  bool again_ = false;
  HashSet<NodeAndRule> declined_;  // The roots of matches that changed nothing.
  HashSet<NodeAndRule> in_declined_;  // All nodes of those with an Optional.
  HashSet<NodeAndRule> unmatched_;    // Since the last change.
  // The last match, which its matcher still holds.
  std::optional<NodeAndRule> held_;
  // What one rule has matched is no near miss of another.
  HashSet<uint32_t> matched_;
  std::map<NodeAndRule, RankedMiss> misses_;  // By anchor and rule.
};

// Rewrites what a Sweeper finds, until rules run away.
class Driver {
 public:
  Driver(std::span<const Rule> rules, PassContext& context)
      : rules_(rules),
        context_(context),
        nodes_(kSpareNodes +
               static_cast<int64_t>(context.module().num_nodes())),
        sweeper_(rules, context.module(), context.explain()) {}

  Pass::Result Visit(Node& node) {
    return sweeper_.VisitAlone(node, std::bind_front(&Driver::Apply, this));
  }

  // A further sweep finds what a rewrite enabled behind it, such as a guard on
  // the number of uses.
  Pass::Result SweepToRest() {
    for (bool again = true; again; ++sweeps_) {
      GRAPHIR_ASSIGN_OR_RETURN(
          again, sweeper_.Sweep(std::bind_front(&Driver::Apply, this)));
    }
    NoteNearMisses(/*only_closest=*/false);
    return rewrites_ > 0;
  }

  void NoteNearMisses(bool only_closest) {
    for (RankedMiss& ranked : sweeper_.TakeMisses()) {
      if (ranked.miss.has_structure || !only_closest)
        context_.NoteNearMiss(std::move(ranked.miss));
    }
  }

 private:
  Pass::Result Apply(uint32_t index, const Matcher& matcher, bool is_fallback) {
    const RuleDefinition& rule = RuleDefinition::Of(rules_[index]);
    // The rule may be there to change that very spelling.
    for (const Node* node : matcher.respelt()) {
      if (written_.contains({node->id(), index})) return false;
    }
    const uint32_t first_new = context_.module().node_id_limit();
    Rewrite rewrite(context_, *matcher.result().roots().front()->producer(),
                    rule.name, rule.subject);
    Pass::Result changed = Replacer(rule, matcher, rewrite).Run(is_fallback);
    if (!changed.ok() || !*changed) return changed;
    for (uint32_t id = first_new; id < context_.module().node_id_limit(); ++id)
      written_.emplace(id, index);
    const Limits& limits = context_.module().limits();
    if (rewrites_++ / nodes_ < limits.rewrites_per_node &&
        sweeps_ / kSweepsPerRewrite < limits.rewrites_per_node)
      return true;
    return OverLimit(
        absl::StrCat("rule ", rule.name, " still applies after ", rewrites_,
                     " rewrites; does it, or another rule, "
                     "bring back what it replaces?"),
        limits, &Limits::rewrites_per_node);
  }

  const std::span<const Rule> rules_;
  PassContext& context_;
  const int64_t nodes_;
  Sweeper sweeper_;
  HashSet<NodeAndRule> written_;
  int64_t rewrites_ = 0;
  int sweeps_ = 0;
};

namespace {

Pass::Result RunRules(std::span<const Rule> rules, PassContext& context) {
  for (const Rule& rule : rules) GRAPHIR_RETURN_IF_ERROR(rule.Validate());
  Module& module = context.module();
  std::vector<Op> added;
  for (const Rule& rule : rules)
    std::ranges::copy(AddDefinitions(RuleDefinition::Of(rule), module),
                      std::back_inserter(added));
  if (!added.empty()) InferTypes(module);
  const uint32_t first_new = module.node_id_limit();
  Pass::Result changed = Driver(rules, context).SweepToRest();
  if (!added.empty()) EraseUnwrittenDefinitions(added, first_new, module);
  if (!added.empty() || (changed.value_or(false) && !DefinedOps(rules).empty()))
    InferTypes(module);
  return changed;
}

}  // namespace
}  // namespace pattern::internal

RuleApplier::RuleApplier(std::span<const Rule> rules, PassContext& context)
    : driver_(std::make_unique<pattern::internal::Driver>(rules, context)) {}

RuleApplier::~RuleApplier() = default;

Pass::Result RuleApplier::Visit(Node& node) { return driver_->Visit(node); }

void RuleApplier::NoteNearMisses() {
  driver_->NoteNearMisses(/*only_closest=*/true);
}

Pass ApplyRules(std::vector<Rule> rules, std::string name) {
  auto run = [rules = std::move(rules)](PassContext& context) {
    return pattern::internal::RunRules(rules, context);
  };
  return Pass(std::move(name), std::move(run)).KeepingTypes();
}

Explanation Explain(const Rule& rule, const Module& module) try {
  using pattern::internal::Matcher;
  using pattern::internal::RankedMiss;
  Explanation explanation{rule.Validate()};
  if (!explanation.status.ok()) return explanation;
  pattern::internal::Sweeper sweeper({&rule, 1}, module, true);
  const auto note = [&](uint32_t, const Matcher& matcher, bool) {
    explanation.matches.push_back(
        Describe(*matcher.result().roots().front()->producer()));
    return false;
  };
  explanation.status = sweeper.Sweep(note).status();
  for (RankedMiss& ranked : sweeper.TakeMisses())
    explanation.near_misses.push_back(std::move(ranked.miss));
  return explanation;
} catch (...) {
  return {CaughtException()};
}

}  // namespace graphir
