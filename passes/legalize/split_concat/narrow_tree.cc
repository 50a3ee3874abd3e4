#include "passes/legalize/split_concat/narrow_tree.h"

#include <functional>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

namespace graphir {
namespace {

constexpr size_t kNone = std::numeric_limits<size_t>::max();

// The row is a linked list of slots. A group takes the slot of its first item.
class Planner {
 public:
  explicit Planner(std::span<const double> weights)
      : num_parts_(weights.size()) {
    for (size_t i = 0; i < num_parts_; ++i) {
      slots_.push_back({.item = i,
                        .weight = weights[i],
                        .previous = i == 0 ? kNone : i - 1,
                        .next = i + 1 == num_parts_ ? kNone : i + 1});
    }
  }

  // Joins the lightest `width` neighbours, `count` times.
  void JoinLightest(size_t width, size_t count) {
    windows_ = {};
    OfferWindows(0, kNone, width);
    while (count > 0) {
      const auto [weight, first, version] = windows_.top();
      windows_.pop();
      if (version != slots_[first].version) continue;
      Join(first, width);
      --count;
      size_t from = first;
      for (size_t i = 1; i < width && slots_[from].previous != kNone; ++i) {
        from = slots_[from].previous;
      }
      OfferWindows(from, slots_[first].next, width);
    }
  }

  NarrowTree TakeTree() { return std::move(tree_); }

 private:
  struct Slot {
    size_t item;
    double weight;
    size_t previous, next;
    size_t version = 0;  // Rises when the window that starts here changes.
  };
  using Window = std::tuple<double, size_t, size_t>;  // Weight, slot, version.

  // Queues the windows that start from `from` up to `stop`, with a sliding sum.
  void OfferWindows(size_t from, size_t stop, size_t width) {
    double weight = 0;
    size_t size = 0;
    size_t end = from;
    for (size_t first = from; first != stop; first = slots_[first].next) {
      for (; size < width && end != kNone; end = slots_[end].next, ++size) {
        weight += slots_[end].weight;
      }
      ++slots_[first].version;
      if (size == width) windows_.emplace(weight, first, slots_[first].version);
      weight -= slots_[first].weight;
      --size;
    }
  }

  void Join(size_t first, size_t width) {
    Slot& group = slots_[first];
    std::vector<size_t>& items = tree_.emplace_back(1, group.item);
    while (items.size() < width) {
      Slot& taken = slots_[group.next];
      items.push_back(taken.item);
      ++taken.version;
      group.weight += taken.weight;
      group.next = taken.next;
    }
    if (group.next != kNone) slots_[group.next].previous = first;
    group.item = num_parts_ + tree_.size() - 1;
  }

  size_t num_parts_;
  std::vector<Slot> slots_;
  std::priority_queue<Window, std::vector<Window>, std::greater<>> windows_;
  NarrowTree tree_;
};

// A group of k shortens the row by k - 1. The one that is not full goes first.
NarrowTree PlanByWeight(std::span<const double> weights, size_t limit) {
  const size_t to_remove = weights.size() - 1;
  Planner planner(weights);
  if (const size_t rest = to_remove % (limit - 1))
    planner.JoinLightest(rest + 1, 1);
  planner.JoinLightest(limit, to_remove / (limit - 1));
  return planner.TakeTree();
}

// Shortens the row to a power of `limit`, again and again.
NarrowTree PlanByLevel(size_t count, size_t limit) {
  NarrowTree tree;
  std::vector<size_t> row(count);
  std::iota(row.begin(), row.end(), 0);
  while (row.size() > 1) {
    size_t goal = 1;
    while (goal * limit < row.size()) goal *= limit;
    std::vector<size_t> shorter;
    auto item = row.begin();
    for (size_t excess = row.size() - goal; excess > 0;) {
      const size_t width = (excess - 1) % (limit - 1) + 2;
      const auto end = item + static_cast<ptrdiff_t>(width);
      shorter.push_back(count + tree.size());
      tree.emplace_back(item, end);
      item = end;
      excess -= width - 1;
    }
    shorter.insert(shorter.end(), item, row.end());
    row = std::move(shorter);
  }
  return tree;
}

double WeightCopied(const NarrowTree& tree, std::span<const double> parts) {
  std::vector<double> weights(parts.begin(), parts.end());
  double copied = 0;
  for (const std::vector<size_t>& group : tree) {
    double weight = 0;
    for (const size_t item : group) weight += weights[item];
    copied += weights.emplace_back(weight);
  }
  return copied;
}

}  // namespace

NarrowTree PlanNarrowTree(std::span<const double> weights, size_t limit) {
  // Joining the lightest can strand parts between heavy groups, which costs the
  // most where all weigh the same; and there, levels are optimal.
  const NarrowTree by_weight = PlanByWeight(weights, limit);
  const NarrowTree by_level = PlanByLevel(weights.size(), limit);
  return WeightCopied(by_level, weights) < WeightCopied(by_weight, weights)
             ? by_level
             : by_weight;
}

}  // namespace graphir
