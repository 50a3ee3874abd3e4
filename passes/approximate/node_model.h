// One node, or what may replace it, as a model of its own.

#ifndef GRAPHIR_PASSES_APPROXIMATE_NODE_MODEL_H_
#define GRAPHIR_PASSES_APPROXIMATE_NODE_MODEL_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/datum.h"
#include "graphir/pass/emitter.h"

namespace graphir::approximate {

// An omitted operand or result holds nothing.
using Data = std::vector<Datum>;

// Writes what replaces `node`, and gives a value for each of its results. It
// reads `operands` in place of the node's own, so that one function writes both
// what is measured and what goes into the model. It may refuse.
using Writer =
    std::function<Values(Emitter&, const Node& node, const Values& operands)>;

inline Values OperandsOf(const Node& node) {
  return {node.inputs().begin(), node.inputs().end()};
}

class NodeModel {
 public:
  // The node must have no regions, no callees, and no attribute that depends on
  // a caller.
  static bool CanHold(const Node& node);

  NodeModel(const Node& node, const PassContext& context);
  // An error is the writer's refusal.
  static absl::StatusOr<NodeModel> Written(const Node& node,
                                           const Writer& write,
                                           const PassContext& context);

  // Leaves none of the weights that it read in memory.
  absl::StatusOr<Data> Run(const Data& operands) const;

 private:
  explicit NodeModel(const PassContext& context);
  Values AddOperands(const Node& node);
  void AddResults(const Values& results);

  Module module_;
  std::shared_ptr<const Backend> backend_;
  size_t num_results_ = 0;
};

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_NODE_MODEL_H_
