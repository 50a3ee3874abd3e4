// Says which rules are worth trying at which nodes.
//
// Each rule is anchored at the operator of its pattern that is rarest in the
// module: GELU at Erf, not at Mul. An anchor starts a lead, which is handed on
// from node to user for as far as the pattern could reach. A rule is tried only
// where one of its leads arrives, so a sweep costs the nodes plus the leads.

#ifndef GRAPHIR_LIB_PATTERN_RULE_INDEX_H_
#define GRAPHIR_LIB_PATTERN_RULE_INDEX_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "graphir/pattern/rule.h"
#include "lib/pattern/expr.h"
#include "lib/support/hash_tables.h"

namespace graphir::pattern::internal {

struct Lead {
  uint32_t rule;
  uint32_t anchor;  // The id of the node where it began.
  int reach;        // How many more nodes it may be handed on to.
};

// At most one for each rule, in the rules' order.
using Leads = absl::InlinedVector<Lead, 2>;

class RuleIndex {
 public:
  // With `explain` every operator of a pattern is an anchor, since the rarest
  // may be the very one that is missing.
  RuleIndex(std::span<const Rule> rules, const Module& module, bool explain);

  // If not, no rule matches anywhere in the module as it was given.
  bool has_anchors() const { return has_anchors_; }

  // Those that start at `node` or come from its inputs.
  Leads LeadsAt(const Node& node) const;
  bool CanEndAt(const Lead& lead, const Node& node) const;
  // Offers `leads` to the users of `node`.
  void HandOn(const Node& node, Leads leads);

  // Forgets all leads, and returns the ids of the module's nodes in the order
  // they run.
  std::vector<uint32_t> StartSweep(const Module& module);
  // If not, no lead that could match starts there or arrives. It does not read
  // the node, which in a large graph is most of the cost.
  bool MayHaveLeads(uint32_t id) const {
    return id >= may_have_leads_.size() || may_have_leads_[id];
  }
  // The users of `value` may be about to get an input that offers leads.
  void ExpectLeadsAtUsers(const Value& value);

 private:
  // The operators that a match of one rule may have, and how deep it may be.
  struct Footprint {
    HashSet<Op> root_ops;
    HashSet<Op> all_ops;
    // Every match has one of these at its anchor. Empty if that is not known.
    std::vector<const Expr*> anchor_calls;
    int height = 0;
    bool through_casts = false;
  };

  bool StartsLead(const Node& node) const;

  bool has_anchors_ = false;
  HashSet<Op> all_ops_;  // Of any rule.
  std::vector<Footprint> footprints_;
  HashMap<Op, std::vector<uint32_t>> rules_by_anchor_;
  // By node id: 1 more than the index in offered_, or 0. Nodes that are near
  // each other are so in these lists too, as they would not be in a hash table.
  std::vector<uint32_t> offers_;
  std::vector<Leads> offered_;
  std::vector<bool> may_have_leads_;  // By node id, for this sweep.
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_RULE_INDEX_H_
