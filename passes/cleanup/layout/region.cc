#include "passes/cleanup/layout/region.h"

#include <algorithm>
#include <compare>
#include <optional>
#include <set>

#include "graphir/ir/module.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/layout/rewrites.h"

namespace graphir::layout {
namespace {

// These bounds keep a sweep linear.
constexpr int kMostTries = 3;
constexpr int kMostOrdersOfValue = 8;
constexpr int64_t kMostOtherUses = 64;

using NodeIds = HashSet<uint32_t>;

// How a region changes the number of Transposes. Earlier members decide.
struct Cost {
  int64_t transposes = 0;
  // Those that move no element, and become Reshapes.
  int64_t reshapes = 0;
  // Those before the region. On a tie they move after it, which leaves an
  // activation next to its convolution.
  int64_t early = 0;

  friend auto operator<=>(const Cost&, const Cost&) = default;
};

// A value and its Transposes, once a region has moved. Orders are of the value
// as it is now.
struct Family {
  std::optional<Order> produced;  // If the region computes it.
  std::set<Order> needed;
  int64_t uses_by_region = 0;
};

// Adds what nodes outside the region need of `root`, and returns the orders of
// its present Transposes. For a value with too many uses to read it returns
// none, so that no saving is counted.
std::set<Order> Survey(const Value& root, Family& family, const NodeIds& moved,
                       const Graph& graph) {
  int64_t budget = family.uses_by_region + kMostOtherUses;
  const auto is_spent = [&] { return !family.produced && --budget < 0; };
  std::set<Order> present;
  std::set<Order> needed;
  const auto note = [&](const Use& use, const Order& order) {
    const Node* user = use.user();
    if (!user || !(moved.contains(user->id()) || ReadsOnlyShape(*user, graph)))
      needed.insert(order);
  };
  for (const Use& use : root.uses()) {
    if (is_spent()) return {};
    const std::optional<Order> order = OrderOf(use.user(), graph);
    if (!order) {
      note(use, Iota(root.type().dims().size()));
      continue;
    }
    present.insert(*order);
    for (const Use& next : use.user()->output(0)->uses()) {
      if (is_spent()) return {};
      note(next, *order);
    }
  }
  family.needed.merge(needed);
  return present;
}

Cost CostOf(const Region& region, const Graph& graph) {
  Cost cost;
  NodeIds moved;
  HashMap<const Value*, Family> families;
  for (const Move& move : region) {
    moved.insert(move.node);
    const Node& node = *graph.module().FindNode(move.node);
    for (size_t i = 0; i < move.port_orders.size(); ++i) {
      const Port& port = move.frame.ports[i];
      const Order& order = move.port_orders[i];
      const Value& value = port.Of(node);
      if (port.is_output) {
        families[&value].produced = order;
      } else if (!TransposableConstant(value)) {
        const std::optional<Order> first = OrderOf(value.producer(), graph);
        Family& family = families[first ? value.producer()->input(0) : &value];
        family.needed.insert(first ? Permuted(*first, order) : order);
        ++family.uses_by_region;
        if (move.frame.kind == Frame::Kind::kBroadcast &&
            order.size() < move.frame.rank)
          ++cost.reshapes;
      }
    }
  }
  for (auto& [root, family] : families) {
    const auto count = [&](const std::set<Order>& orders,
                           const std::optional<Order>& produced, int64_t sign) {
      for (const Order& order : orders) {
        const Order from = produced.value_or(Iota(order.size()));
        if (order == from) continue;
        const bool is_free = LieAlike(order, from, root->type().dims());
        (is_free ? cost.reshapes : cost.transposes) += sign;
        if (!family.produced) cost.early += sign;
      }
    };
    count(Survey(*root, family, moved, graph), std::nullopt, -1);
    count(family.needed, family.produced, 1);
  }
  return cost;
}

// The moves that lie on a path from one Transpose to another. These alone may
// save Transposes where the whole region, with its side branches, does not.
Region BetweenTransposes(Region region, const Graph& graph) {
  const auto node_of = [&](const Move& move) -> const Node& {
    return *graph.module().FindNode(move.node);
  };
  std::ranges::sort(region, [&](const Move& a, const Move& b) {
    return node_of(a).IsBefore(node_of(b));
  });
  const auto links = [&](const Node* node, const NodeIds& path) {
    return node && (path.contains(node->id()) || OrderOf(node, graph));
  };
  NodeIds after;
  for (const Move& move : region) {
    for (const Value* input : node_of(move).inputs()) {
      if (input && links(input->producer(), after)) after.insert(move.node);
    }
  }
  NodeIds before;
  for (const Move& move : std::views::reverse(region)) {
    for (const Value* output : node_of(move).outputs()) {
      for (const Use& use : output->uses()) {
        if (links(use.user(), before)) before.insert(move.node);
      }
    }
  }
  std::erase_if(region, [&](const Move& move) {
    return !after.contains(move.node) || !before.contains(move.node);
  });
  return region;
}

std::optional<Move> MoveThrough(const Node& node, const Value& value,
                                const Order& order, const Order& hint) {
  std::optional<Frame> frame = FrameOf(node);
  for (size_t i = 0; frame && i < frame->ports.size(); ++i) {
    if (&frame->ports[i].Of(node) == &value)
      return MoveFor(node, *std::move(frame), i, order, hint);
  }
  return std::nullopt;
}

}  // namespace

Region RegionFinder::Find(Value& value, const Order& order) {
  Region whole = Grow(value, order);
  Region core = BetweenTransposes(whole, graph_);
  const Cost whole_cost = CostOf(whole, graph_);
  const Cost core_cost = CostOf(core, graph_);
  if (std::min(whole_cost, core_cost) >= Cost())
    return FindSingleMove(value, order);
  return whole_cost <= core_cost ? std::move(whole) : std::move(core);
}

void RegionFinder::Settle(const Node& node) {
  region_tries_[node.id()] = single_tries_[node.id()] = kMostTries;
}

// All that the order reaches from `seed`, forwards and backwards.
Region RegionFinder::Grow(Value& seed, const Order& order) {
  Region region;
  NodeIds joined;
  std::vector<std::pair<const Value*, Order>> frontier;
  const auto reach = [&](const Value& value, const Order& wanted) {
    if (!std::ranges::is_sorted(wanted) && !TransposableConstant(value) &&
        reached_.emplace(value.id(), wanted).second &&
        ++num_orders_[value.id()] <= kMostOrdersOfValue)
      frontier.emplace_back(&value, wanted);
  };
  reach(seed, order);
  while (!frontier.empty()) {
    const auto [value, wanted] = std::move(frontier.back());
    frontier.pop_back();
    const auto join = [&](const Node* node) {
      if (!node || &node->graph() != &graph_ || joined.contains(node->id()) ||
          ++region_tries_[node->id()] > kMostTries)
        return;
      std::optional<Move> move = MoveThrough(*node, *value, wanted, order);
      if (!move) return;
      joined.insert(node->id());
      for (size_t i = 0; i < move->port_orders.size(); ++i)
        reach(move->frame.ports[i].Of(*node), move->port_orders[i]);
      region.push_back(*std::move(move));
    };
    join(value->producer());
    for (const Use& use : value->uses()) join(use.user());
  }
  return region;
}

Region RegionFinder::FindSingleMove(const Value& value, const Order& order) {
  int64_t budget = kMostOtherUses;
  for (const Use& use : value.uses()) {
    const Node* user = use.user();
    if (--budget < 0) break;
    if (!user || &user->graph() != &graph_ ||
        ++single_tries_[user->id()] > kMostTries)
      continue;
    std::optional<Move> move = MoveThrough(*user, value, order, order);
    if (!move) continue;
    Region region = {*std::move(move)};
    if (CostOf(region, graph_) < Cost()) return region;
  }
  return {};
}

}  // namespace graphir::layout
