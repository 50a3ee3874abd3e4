#include "graphir/ops/axes.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace graphir {
namespace {

// The axes that no group has yet, on one side of a reshape.
struct Remainder {
  std::span<const Dim> dims;
  int64_t next = 0;

  bool HasMore() {
    while (next < std::ssize(dims) && dims[next] == 1) ++next;
    return next < std::ssize(dims);
  }
  // Moves the next axis into `group`, and returns its size.
  Dim Take(Ints& group) {
    if (!HasMore()) return {};
    group.push_back(next);
    return dims[next++];
  }
  // Whether further axes can make `size` into `goal`.
  bool Reaches(Dim size, Dim goal) const {
    return std::ranges::any_of(dims.subspan(next), [&](Dim dim) {
      return (size = size * dim) == goal;
    });
  }
};

}  // namespace

Ints Iota(int64_t first, int64_t end) {
  Ints numbers(std::max<int64_t>(end - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Ints InverseOrder(const Ints& order) {
  Ints inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Ints OrderMoving(int64_t rank, int64_t from, int64_t to) {
  Ints order = Iota(rank);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

std::vector<Dim> BroadcastDims(std::span<const Dim> a, std::span<const Dim> b) {
  if (a.size() < b.size()) std::swap(a, b);
  std::vector<Dim> dims(a.begin(), a.end());
  const std::span<Dim> shared = std::span(dims).last(b.size());
  std::ranges::transform(shared, b, shared.begin(), Broadcast);
  return dims;
}

std::vector<Dim> SymbolsIn(std::span<const Dim> dims) {
  std::vector<Dim> symbols;
  for (const Dim dim : dims) {
    dim.Substitute([&](Dim symbol) {
      if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
      return symbol;
    });
  }
  return symbols;
}

Ints UnitAxes(std::span<const Dim> dims) {
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] == 1) axes.push_back(axis);
  }
  return axes;
}

std::optional<std::vector<AxisGroup>> Regrouping(std::span<const Dim> from,
                                                 std::span<const Dim> to) {
  std::vector<AxisGroup> groups;
  for (Remainder old{from}, fresh{to}; old.HasMore() || fresh.HasMore();) {
    AxisGroup& group = groups.emplace_back();
    Dim had = old.Take(group.from);
    Dim has = fresh.Take(group.to);
    while (had != has && had.is_known() && has.is_known()) {
      if (had.is_static() && has.is_static() ? had.size() < has.size()
                                             : old.Reaches(had, has)) {
        had = had * old.Take(group.from);
      } else {
        has = has * fresh.Take(group.to);
      }
    }
    if (had != has || !had.is_never_negative() || had == 0) return std::nullopt;
  }
  return groups;
}

}  // namespace graphir
