// Decides which nodes compute in int8, and at which scales.
//
// Besides the layers, those are the nodes without weights that lie between
// them. Each such follower belongs to the site of a layer next to it, and is
// narrowed or widened with that.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_STATIC_PLAN_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_STATIC_PLAN_H_

#include <memory>
#include <optional>
#include <vector>

#include "lib/support/hash_tables.h"
#include "passes/approximate/quantize/dense_input.h"
#include "passes/approximate/quantize/integer_format.h"
#include "passes/approximate/site.h"

namespace graphir::approximate {

class StaticPlan {
 public:
  StaticPlan(const std::vector<LayerGroup>& groups, PassContext& context);

  // Show it each run of these nodes, and then call Settle.
  const std::vector<Node*>& nodes() const { return nodes_; }
  void Observe(const Node& node, const Data& operands, const Data& results);
  void Settle();

  // Adds the followers too. It may refuse.
  void AddForm(Site& site, const LayerGroup& group, DenseInput& input) const;

 private:
  struct Member {
    std::optional<IntegerKernel> kernel;  // None for a layer.
    bool gives_integers = true;
  };

  const Member* MemberAt(const Node* node) const;
  std::optional<IntegerKernel> FollowerKernel(const Node& node) const;
  void DropUnfitFollowers();
  void ShareScales();
  void AssignFollowers();
  const Value* LeaderOf(const Value* value) const;
  Quantization ScaleOf(const Value* value) const;
  std::optional<Quantization> ResultScale(const Node& node) const;
  Writer FollowerWriter(const Node& node) const;

  const PassContext& context_;
  std::shared_ptr<const IntegerFormat> format_;
  std::vector<Node*> nodes_;  // In the order that they run.
  HashMap<const Node*, Member> members_;
  HashMap<const Node*, std::vector<Node*>> followers_;
  // Values that share a scale have one leader, whose range holds all of theirs.
  HashMap<const Value*, const Value*> leaders_;
  HashMap<const Value*, Range> ranges_;
  HashMap<const Value*, Quantization> fixed_;
};

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_STATIC_PLAN_H_
