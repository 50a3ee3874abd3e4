#include "passes/fuse/attention/layout.h"

#include <algorithm>

namespace graphir::attention {
namespace {

// Unknown unless `part` divides `whole`.
Dim Quotient(Dim whole, Dim part) {
  const Dim quotient = FloorDiv(whole, part);
  return quotient * part == whole ? quotient : Dim();
}

bool AreRunsOf(const Layout& axes, const Axis& order) {
  return std::ranges::all_of(axes, [&](const Axis& axis) {
    return axis.empty() || !std::ranges::search(order, axis).empty();
  });
}

Layout SortedAs(Layout axes, const Axis& order) {
  const auto place = [&](const Axis& axis) {
    return axis.empty() ? -1
                        : std::ranges::find(order, axis[0]) - order.begin();
  };
  std::ranges::stable_sort(axes, {}, place);
  return axes;
}

// The fewest axes that are runs of both orders, in the order of the first.
Layout CommonRuns(const Axis& order, const Axis& other) {
  Layout runs;
  for (const Factor factor : order) {
    if (runs.empty() || !AreRunsOf({{runs.back().back(), factor}}, other))
      runs.emplace_back();
    runs.back().push_back(factor);
  }
  return runs;
}

std::vector<Layout> RouteThroughExpand(const Layout& from, const Layout& to) {
  const Axis given = Flatten(from);
  Layout expanded;
  for (const Axis& axis : to) {
    expanded.emplace_back();
    for (const Factor factor : axis) {
      const Axis& run = expanded.back();
      if (!run.empty() && Has(given, run.back()) != Has(given, factor))
        expanded.emplace_back();
      expanded.back().push_back(factor);
    }
  }
  Layout narrow = expanded;
  for (Axis& axis : narrow) axis = Common(axis, given);
  std::vector<Layout> route = Route(from, narrow);
  route.push_back(expanded);
  if (expanded != to) route.push_back(to);
  return route;
}

}  // namespace

Dim SizeOf(const Axis& axis) {
  Dim size = 1;
  for (const Factor factor : axis) size = size * factor.size;
  return size;
}

Axis Flatten(const Layout& layout) {
  Axis all;
  for (const Axis& axis : layout)
    all.insert(all.end(), axis.begin(), axis.end());
  return all;
}

bool Has(const Axis& axis, Factor factor) {
  return std::ranges::find(axis, factor) != axis.end();
}

Axis Common(Axis axis, const Axis& other) {
  std::erase_if(axis, [&](Factor factor) { return !Has(other, factor); });
  return axis;
}

Axis Without(Axis axis, const Axis& other) {
  std::erase_if(axis, [&](Factor factor) { return Has(other, factor); });
  return axis;
}

Axis Symbolic(Axis axis) {
  std::erase_if(axis, [](Factor factor) { return factor.size.is_static(); });
  return axis;
}

bool MayStretch(Dim size, Dim other) {
  return Broadcast(size, other) != size &&
         size.Substitute([](Dim) { return Dim(1); }).size() <= 1;
}

bool MayStretch(const Axis& axis, const Axis& other) {
  return std::ranges::any_of(axis, [&](Factor factor) {
    const auto same = std::ranges::find(other, factor);
    return same != other.end() && MayStretch(factor.size, same->size);
  });
}

std::optional<Axis> WithSize(Axis axis, Dim size) {
  if (size == 1) return Axis();
  if (size == SizeOf(axis)) return axis;
  if (axis.size() != 1 || (size.is_static() && axis[0].size.is_static()))
    return std::nullopt;
  axis[0].size = size;
  return axis;
}

std::vector<Layout> Route(const Layout& from, const Layout& to) {
  if (from == to) return {};
  const Axis given = Flatten(from);
  const Axis wanted = Flatten(to);
  if (given.size() < wanted.size()) return RouteThroughExpand(from, to);
  if (given == wanted || std::ranges::is_permutation(from, to)) return {to};
  if (AreRunsOf(to, given)) return {SortedAs(to, given), to};
  if (AreRunsOf(from, wanted)) return {SortedAs(from, wanted), to};
  const Layout runs = CommonRuns(given, wanted);
  return {runs, SortedAs(runs, wanted), to};
}

Axis Factors::NewAxis(Dim size) {
  return size == 1 ? Axis() : Axis{{count_++, size}};
}

Axis Factors::Refined(const Axis& axis) const {
  Axis refined;
  for (Axis pending(axis.rbegin(), axis.rend()); !pending.empty();) {
    const Factor whole = pending.back();
    pending.pop_back();
    const auto cut = cuts_.find(whole.id);
    if (cut == cuts_.end()) {
      refined.push_back(whole);
      continue;
    }
    auto [outer, inner] = cut->second;
    if (outer.size.is_static() && !inner.size.is_static()) {
      inner.size = Quotient(whole.size, outer.size);
    } else {
      outer.size = Quotient(whole.size, inner.size);
    }
    pending.insert(pending.end(), {inner, outer});
  }
  return refined;
}

Layout Factors::Refined(Layout layout) const {
  for (Axis& axis : layout) axis = Refined(axis);
  return layout;
}

std::optional<Layout> Factors::Reshaped(const Layout& layout,
                                        std::span<const Dim> dims) {
  Axis left = Refined(Flatten(layout));
  Layout reshaped(dims.size());
  for (size_t i = dims.size(); i-- > 0;) {
    for (Dim room = dims[i]; room != 1;) {
      if (left.empty() || room == 0) return std::nullopt;
      Factor factor = left.back();
      left.pop_back();
      if (!Quotient(room, factor.size).is_known()) {
        const Dim rest = Quotient(factor.size, room);
        if (!rest.is_known()) return std::nullopt;
        const Cut cut = {{count_, rest}, {count_ + 1, room}};
        count_ += 2;
        cuts_.emplace(factor.id, cut);
        left.push_back(cut.outer);
        factor = cut.inner;
      }
      reshaped[i].insert(reshaped[i].begin(), factor);
      room = Quotient(room, factor.size);
    }
  }
  if (!left.empty()) return std::nullopt;
  return reshaped;
}

}  // namespace graphir::attention
