// Chooses which nodes to move to another order of axes. It changes nothing.

#ifndef GRAPHIR_PASSES_CLEANUP_LAYOUT_REGION_H_
#define GRAPHIR_PASSES_CLEANUP_LAYOUT_REGION_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "graphir/ir/graph.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/layout/frame.h"

namespace graphir::layout {

using Region = std::vector<Move>;

// For one sweep over a graph, in which it looks at each node a bounded number
// of times.
class RegionFinder {
 public:
  explicit RegionFinder(const Graph& graph) : graph_(graph) {}

  // Moves around `value` that give it the order `order`, and leave fewer
  // Transposes, or as many but later ones. Empty if it finds none.
  Region Find(Value& value, const Order& order);
  // Keeps `node` out of later regions.
  void Settle(const Node& node);

 private:
  Region Grow(Value& seed, const Order& order);
  Region FindSingleMove(const Value& value, const Order& order);

  const Graph& graph_;
  HashSet<std::pair<uint32_t, Order>> reached_;  // By value id.
  HashMap<uint32_t, int> num_orders_;            // The same.
  HashMap<uint32_t, int> region_tries_;          // By node id.
  HashMap<uint32_t, int> single_tries_;
};

}  // namespace graphir::layout

#endif  // GRAPHIR_PASSES_CLEANUP_LAYOUT_REGION_H_
