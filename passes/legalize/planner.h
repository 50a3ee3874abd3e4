// Finds the shortest chain of decompositions that makes a node legal.
//
// A decomposition is tried in a Rewrite that is never committed, and so is each
// that its illegal nodes need in turn. What a trial shows is kept for all nodes
// with the same operator, attributes and operand types.

#ifndef GRAPHIR_PASSES_LEGALIZE_PLANNER_H_
#define GRAPHIR_PASSES_LEGALIZE_PLANNER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/pass/rewrite.h"
#include "lib/support/hash_tables.h"

namespace graphir::legalize {

// Tells the nodes that folding will remove. It must be shown them in order.
class Foldables {
 public:
  bool Add(const Node& node);
  bool Has(const Node& node) const;
  // Whether an operand of `node` is computed now, and will be a constant.
  bool Feeds(const Node& node) const;

 private:
  HashSet<uint32_t> values_;
};

// The operators that have a built-in decomposition of their own, in no order.
std::vector<Op> DecomposedOperators();

// It borrows both arguments. Nodes are written for the context's target, which
// must accept illegal ones, and judged by `wanted`.
class Planner {
 public:
  Planner(PassContext& context, const Target& wanted);

  // CheckLegal, for when the foldable nodes are gone.
  absl::Status Check(const Node& node, const Foldables& foldables) const;

  // Takes the first step of such a chain, if there is one. An error ends the
  // pass.
  Pass::Result Step(Node& node);
  // The refusal for an illegal node that Step has left.
  std::string Obstacle(Node& node);

 private:
  // An error says what stands in the way; it has no text if no decomposition
  // applies.
  using Cost = absl::StatusOr<int64_t>;
  using ValueSet = HashSet<const Value*>;
  struct Way {
    const Decomposition* decomposition;
    int64_t cost;  // Of the nodes that are left in the end, and of the steps.
    // A rule that matches several nodes reads past the node's own operands.
    ValueSet reads = {};
  };
  struct Known {
    Attributes attributes;
    absl::StatusOr<Way> way;
  };
  using Memory = HashMap<std::string, std::vector<Known>>;

  std::vector<const Decomposition*> CandidatesFor(const Node& node) const;
  // The cheapest first.
  absl::StatusOr<std::vector<Way>> WaysFor(Node& node);
  absl::StatusOr<Way> Try(const Decomposition& decomposition, Node& node);
  // For a node of a trial. What it will read in the end is added to `needed`.
  Cost CostOf(Node& node, const Foldables& foldables, ValueSet& needed);
  Cost CostOfIllegal(Node& node, const absl::Status& illegal, ValueSet& reads);
  // Keeps a way that holds for every node of the kind.
  void Remember(const Node& node, const Way& way);
  // Returns the replacements; none if it refuses or does not apply.
  std::vector<Value*> Write(const Decomposition& decomposition,
                            Rewrite& rewrite, int64_t* spent) const;

  PassContext& context_;
  const Target& wanted_;
  Target with_any_constants_;
  Memory ways_;
  // A trial may fail only because it came back to a node that is being tried.
  // So failures hold for one kind of site, and until another way is found.
  HashMap<Op, Memory> failures_;
  std::vector<const Node*> trying_;
  int64_t spent_bytes_ = 0;
};

// Fails if the constants that one pass has added are too large together.
absl::Status CheckAddedBytes(int64_t added_bytes, const Module& module);

}  // namespace graphir::legalize

#endif  // GRAPHIR_PASSES_LEGALIZE_PLANNER_H_
