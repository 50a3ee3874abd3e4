#include "graphir/passes/sink_transposes.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/pass/rewrite.h"
#include "graphir/pass/target.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/layout/region.h"
#include "passes/cleanup/layout/rewrites.h"
#include "passes/common/builtins.h"

namespace graphir {
namespace layout {
namespace {

// A node moves once in a sweep, and that may open the way for its neighbours.
constexpr int kMostSweeps = 4;

using Ids = std::vector<uint32_t>;

class Sinker {
 public:
  Sinker(Graph& graph, PassContext& context)
      : graph_(graph), context_(context) {}

  Pass::Result Run() {
    // A dead Transpose would count as one that a move saves.
    const size_t num_nodes = graph_.module().num_nodes();
    context_.effects().EraseDead(graph_.module(), AllTransposes());
    changed_ = graph_.module().num_nodes() != num_nodes;
    GRAPHIR_RETURN_IF_ERROR(Tidy(AllTransposes()).status());
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      GRAPHIR_ASSIGN_OR_RETURN(const bool moved, Sweep());
      if (!moved) break;
    }
    GRAPHIR_RETURN_IF_ERROR(ForEach(AllTransposes(), BypassForShapes));
    GRAPHIR_RETURN_IF_ERROR(ForEach(AllTransposes(), ReshapeInstead));
    return changed_;
  }

 private:
  Ids AllTransposes() const {
    Ids ids;
    for (const Node& node : graph_.nodes()) {
      if (IsTranspose(node)) ids.push_back(node.id());
    }
    return ids;
  }

  Node* Find(uint32_t id) const { return graph_.module().FindNode(id); }

  // Skips the nodes that are gone, or are no Transposes.
  absl::Status ForEach(const Ids& ids, const auto& step) {
    for (const uint32_t id : ids) {
      const std::optional<Order> order = OrderOf(Find(id), graph_);
      if (!order) continue;
      GRAPHIR_ASSIGN_OR_RETURN(const bool changed,
                               step(*Find(id), *order, context_));
      changed_ |= changed;
    }
    return absl::OkStatus();
  }

  // Leaves none of these Transposes after another, or beside an equal one.
  // Returns those that remain.
  absl::StatusOr<Ids> Tidy(const Ids& ids) {
    Ids left;
    const auto merge = [&](Node& node, const Order& order,
                           PassContext& context) -> Pass::Result {
      const uint32_t id = node.id();
      GRAPHIR_ASSIGN_OR_RETURN(const Value* merged,
                               MergeTranspose(node, order, context));
      if (!merged) left.push_back(id);
      if (merged && merged->producer())
        left.push_back(merged->producer()->id());
      return merged != nullptr;
    };
    GRAPHIR_RETURN_IF_ERROR(ForEach(ids, merge));
    GRAPHIR_RETURN_IF_ERROR(
        ForEach(left, [&](Node& node, const Order& order, PassContext&) {
          return MergeWithDuplicate(node, order);
        }));
    GRAPHIR_RETURN_IF_ERROR(ForEach(left, BypassForShapes));
    return left;
  }

  Pass::Result MergeWithDuplicate(Node& node, const Order& order) {
    uint32_t& known =
        transposes_.try_emplace({node.input(0)->id(), order}, node.id())
            .first->second;
    const Node* duplicate = Find(known);
    if (!duplicate || duplicate == &node ||
        duplicate->input(0) != node.input(0)) {
      known = node.id();
      return false;
    }
    Rewrite rewrite(context_, node, "layout.merge");
    rewrite.Cover(*duplicate);
    return rewrite.ReplaceSite(duplicate->output(0));
  }

  Pass::Result Sweep() {
    RegionFinder finder(graph_);
    // A builtin that the target lacks could not be written in its new order.
    for (const Node& node : graph_.nodes()) {
      if (builtins::IsBuiltin(node) &&
          !CheckLegal(node, context_.target()).ok())
        finder.Settle(node);
    }
    bool moved = false;
    Ids seeds = AllTransposes();
    for (size_t i = 0; i < seeds.size(); ++i) {
      const Node* seed = Find(seeds[i]);
      const std::optional<Order> order = OrderOf(seed, graph_);
      if (!order) continue;
      Region region = finder.Find(*seed->output(0), InverseOrder(*order));
      if (region.empty()) region = finder.Find(*seed->input(0), *order);
      if (region.empty()) continue;
      GRAPHIR_ASSIGN_OR_RETURN(const Ids edge, Apply(region, finder));
      GRAPHIR_ASSIGN_OR_RETURN(const Ids left, Tidy(edge));
      seeds.insert(seeds.end(), left.begin(), left.end());
      moved = true;
    }
    return moved;
  }

  // Returns the new nodes, and the users of those that are Transposes.
  absl::StatusOr<Ids> Apply(const Region& region, RegionFinder& finder) {
    const uint32_t first_new = graph_.module().node_id_limit();
    for (const Move& move : region) {
      if (!Find(move.node)) continue;
      finder.Settle(*Find(move.node));
      GRAPHIR_ASSIGN_OR_RETURN(const bool moved,
                               ApplyMove(move, transposed_, context_));
      changed_ |= moved;
    }
    Ids ids;
    for (uint32_t id = first_new; id < graph_.module().node_id_limit(); ++id) {
      const Node* node = Find(id);
      if (!node) continue;
      finder.Settle(*node);
      if (!IsTranspose(*node)) continue;
      ids.push_back(id);
      for (const Use& use : node->output(0)->uses()) {
        if (use.user()) ids.push_back(use.user()->id());
      }
    }
    return ids;
  }

  Graph& graph_;
  PassContext& context_;
  bool changed_ = false;
  TransposedData transposed_;
  // From an input's id and an order to a Transpose that had them.
  HashMap<std::pair<uint32_t, Order>, uint32_t> transposes_;
};

}  // namespace
}  // namespace layout

Pass SinkTransposes() {
  return Pass::OnEachGraph(
             "sink-transposes",
             [](Graph& graph, PassContext& context) -> Pass::Result {
               if (graph.opset() < 13 && !circle::IsCircle(graph.module()))
                 return false;
               return layout::Sinker(graph, context).Run();
             })
      .KeepingTypes();
}

}  // namespace graphir
