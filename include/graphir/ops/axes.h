// Arithmetic on lists of axes and of sizes. As in Transpose's `perm`, an order
// lists for each new axis the old one.

#ifndef GRAPHIR_OPS_AXES_H_
#define GRAPHIR_OPS_AXES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include "graphir/ir/dim.h"

#pragma GCC visibility push(default)
namespace graphir {

using Ints = std::vector<int64_t>;

// `first` to `end` - 1.
Ints Iota(int64_t first, int64_t end);
inline Ints Iota(int64_t end) { return Iota(0, end); }

Ints InverseOrder(const Ints& order);
// The order in which axis `from` has moved to `to`.
Ints OrderMoving(int64_t rank, int64_t from, int64_t to);

// If `items` is an order too, this is the order of one Transpose after another.
template <typename Items>
auto Permuted(const Items& items, const Ints& order) {
  std::vector<std::ranges::range_value_t<Items>> permuted;
  permuted.reserve(order.size());
  for (const int64_t axis : order) permuted.push_back(items[axis]);
  return permuted;
}

// As NumPy broadcasts.
std::vector<Dim> BroadcastDims(std::span<const Dim> a, std::span<const Dim> b);

// Those that the sizes are made of, each once.
std::vector<Dim> SymbolsIn(std::span<const Dim> dims);

// The axes of size 1.
Ints UnitAxes(std::span<const Dim> dims);

// The axes at which an Unsqueeze turns `few` into `many`, if one does. `unit`
// is an axis of size 1.
template <typename Axes, typename Axis>
std::optional<Ints> InsertedAxes(const Axes& few, const Axes& many,
                                 const Axis& unit) {
  Ints axes;
  auto next = few.begin();
  for (int64_t axis = 0; axis < std::ssize(many); ++axis) {
    if (next != few.end() && *next == many[axis]) {
      ++next;
    } else if (many[axis] == unit) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  if (next != few.end()) return std::nullopt;
  return axes;
}

// Merges neighbouring axes that each shape broadcasts alike: [2, 3, 4] and
// [1, 1, 4] become [6, 4] and [1, 4]. The first shape is that of the result.
// Here and below, the sizes' product must not overflow.
std::vector<Ints> MergedForBroadcast(std::vector<Ints> shapes);

// A Transpose by `order`, of a tensor that is first reshaped to `sizes`.
struct Permutation {
  Ints sizes;
  Ints order;
};
// Steps of at most `most_rank` axes that move the elements as `whole` does:
// none if it moves none. It drops the axes of size 1, and merges those that
// stay neighbours. `most_rank` is at least 4.
std::vector<Permutation> InSteps(const Permutation& whole, size_t most_rank);

// The element of an axis of `size` that Pad puts at `place`, in the mode
// "edge", "reflect" or "wrap".
int64_t PaddedFrom(std::string_view mode, int64_t place, int64_t size);

// A run of a reshape's input axes that becomes a run of its result's.
struct AxisGroup {
  Ints from;
  Ints to;
};
// The shortest such runs, without the axes of size 1: [2, 3, 1, 4] to [6, 4]
// gives {0, 1} to {0} and {3} to {1}. Nothing if a size is 0 or unknown, or if
// the sizes cannot be seen to fit.
std::optional<std::vector<AxisGroup>> Regrouping(std::span<const Dim> from,
                                                 std::span<const Dim> to);

// For a reshape in which only axes of size 1 come and go: `items`, one for each
// axis of `from`, rearranged to be one for each of `to`. A new axis gets
// `unit`.
template <typename Item>
std::optional<std::vector<Item>> Regrouped(const std::vector<Item>& items,
                                           std::span<const Dim> from,
                                           std::span<const Dim> to,
                                           const Item& unit) {
  const auto groups = Regrouping(from, to);
  if (!groups || items.size() != from.size()) return std::nullopt;
  std::vector<Item> regrouped(to.size(), unit);
  for (const AxisGroup& group : *groups) {
    if (group.from.size() != 1 || group.to.size() != 1) return std::nullopt;
    regrouped[group.to[0]] = items[group.from[0]];
  }
  return regrouped;
}

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_AXES_H_
