#include "graphir/ops/axes.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace graphir {
namespace {

int64_t SizeOfAxes(const Ints& sizes, int64_t first, int64_t end) {
  return std::accumulate(sizes.begin() + first, sizes.begin() + end, int64_t{1},
                         std::multiplies<>());
}

// The same transposition at the lowest rank: it drops the axes of size 1, and
// merges those that stay neighbours.
Permutation Merged(const Ints& sizes, const Ints& order) {
  struct Run {
    int64_t first;
    int64_t last;
  };
  std::vector<Run> runs;
  for (const int64_t axis : order) {
    if (sizes[axis] == 1) continue;
    if (!runs.empty() && runs.back().last < axis &&
        SizeOfAxes(sizes, runs.back().last + 1, axis) == 1) {
      runs.back().last = axis;
    } else {
      runs.push_back({axis, axis});
    }
  }
  Permutation merged{Ints(runs.size()), {}};
  for (const Run& run : runs) {
    const int64_t axis = std::ranges::count_if(
        runs, [&](const Run& other) { return other.first < run.first; });
    merged.sizes[axis] = SizeOfAxes(sizes, run.first, run.last + 1);
    merged.order.push_back(axis);
  }
  return merged;
}

}  // namespace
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

std::vector<Ints> MergedForBroadcast(std::vector<Ints> shapes) {
  const Ints whole = shapes.front();
  for (Ints& shape : shapes)
    shape.insert(shape.begin(), whole.size() - shape.size(), 1);
  std::vector<Ints> merged(shapes.size());
  std::vector<bool> previous;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (whole[axis] == 1) continue;
    std::vector<bool> repeated(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i)
      repeated[i] = shapes[i][axis] == 1;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (repeated != previous) merged[i].push_back(1);
      merged[i].back() *= shapes[i][axis];
    }
    previous = std::move(repeated);
  }
  return merged;
}

std::vector<Permutation> InSteps(const Permutation& whole, size_t most_rank) {
  std::vector<Permutation> steps;
  Permutation rest = Merged(whole.sizes, whole.order);
  // Each round puts the result's last axis behind the one that it follows.
  while (rest.order.size() > most_rank) {
    const int64_t moved = rest.order.back();
    const int64_t leader = rest.order.end()[-2];
    const Ints step = OrderMoving(std::ssize(rest.order), moved,
                                  leader < moved ? leader + 1 : leader);
    steps.push_back(Merged(rest.sizes, step));
    rest = Merged(Permuted(rest.sizes, step),
                  Permuted(InverseOrder(step), rest.order));
  }
  if (rest.order.size() > 1) steps.push_back(std::move(rest));
  return steps;
}

int64_t PaddedFrom(std::string_view mode, int64_t place, int64_t size) {
  if (mode == "edge" || size == 1)
    return std::clamp<int64_t>(place, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (place % period + period) % period;
  return phase < size ? phase : period - phase;
}

}  // namespace graphir
