#include "lib/check/sizes.h"

#include <iterator>
#include <optional>
#include <ranges>

#include "graphir/ops/axes.h"

namespace graphir::check {
namespace {

// Past this many symbols their sizes repeat, and so stay small.
constexpr int64_t kDistinctSizes = 8;
constexpr double kMostElementsPastBound = 1 << 18;
constexpr int64_t kUsualImageSize = 224;

// A stand-in keeps the true size's remainder by 4, on which the padding of a
// strided window depends.
int64_t StandIn(int64_t true_size, int64_t least) {
  return std::min(true_size, least + ((true_size - least) % 4 + 4) % 4);
}

}  // namespace

Sizes With(Sizes sizes, const Group& group, int64_t size) {
  for (const size_t symbol : group) sizes[symbol] = size;
  return sizes;
}

std::vector<Group> ImageAxes(const InputSpace& space) {
  constexpr size_t kMostPairs = 2;
  const auto only_symbol_in = [&](Dim dim) {
    const std::vector<Dim> symbols = SymbolsIn({{dim}});
    return symbols.size() == 1 ? space.IndexOf(symbols.front()) : std::nullopt;
  };
  std::vector<Group> pairs;
  for (const InputSpec& input : space.inputs()) {
    const std::span<const Dim> dims = input.type.dims();
    for (size_t axis = dims.size(); dims.size() > 3 && axis-- > 2;) {
      const std::optional<size_t> width = only_symbol_in(dims[axis]);
      const std::optional<size_t> height = only_symbol_in(dims[axis - 1]);
      if (width && height && pairs.size() < kMostPairs &&
          !space.IsStandIn(*width) && !space.IsStandIn(*height))
        AddOnce(pairs, Group{*height, *width});
    }
  }
  return pairs;
}

Sizes SmallSizes(const InputSpace& space, int64_t least, Distinct distinct) {
  Sizes sizes;
  int64_t num_distinct = 0;
  int64_t num_stand_ins = 0;
  std::optional<int64_t> shared;
  for (const auto& [dim, true_size, is_element] : space.symbols()) {
    const auto fresh = [&] { return least + num_distinct++ % kDistinctSizes; };
    if (true_size > 0) {
      sizes.push_back(StandIn(true_size, 4 + 4 * (num_stand_ins++ % 2)));
    } else if (is_element) {
      // Any shape can be reached from ones, but they test the least.
      sizes.push_back(distinct == Distinct::kAll ? 1 + std::ssize(sizes) % 3
                                                 : 1);
    } else if (distinct == Distinct::kAll ||
               (distinct == Distinct::kNamed && dim.is_symbol())) {
      sizes.push_back(fresh());
    } else {
      if (!shared) shared = fresh();
      sizes.push_back(*shared);
    }
  }
  return sizes;
}

std::vector<Sizes> EdgeSizes(const InputSpace& space, const Sizes& sizes) {
  // Symbols that have one size may have to keep it, so they also move together.
  Group all;
  std::vector<Group> groups;
  Group stand_ins;
  for (size_t symbol = 0; symbol < sizes.size(); ++symbol)
    (space.IsStandIn(symbol) ? stand_ins : all).push_back(symbol);
  for (size_t i = 0; i < std::min(all.size(), kMostVariedSymbols); ++i) {
    Group equal;
    std::ranges::copy_if(all, std::back_inserter(equal), [&](size_t other) {
      return sizes[other] == sizes[all[i]];
    });
    AddOnce(groups, equal);
    AddOnce(groups, Group{all[i]});
  }

  std::vector<Sizes> edges;
  const double most_elements =
      std::max(kMostElementsPastBound, 2 * space.CountElements(sizes));
  const auto add = [&](const Sizes& edge) {
    const bool is_affordable = space.CountElements(edge) <= most_elements;
    if (is_affordable && edge != sizes) AddOnce(edges, edge);
    return is_affordable;
  };
  const Sizes ones = With(sizes, all, 1);
  // Twice the bound, as a band of that width lies on both sides of a diagonal.
  // If the largest bound costs too much, a lesser one may not.
  const auto add_past_bound = [&](const Group& group) {
    const auto grown = [&](Sizes edge, int64_t least) {
      for (const size_t symbol : group) {
        const int64_t true_size = space.symbols()[symbol].true_size;
        edge[symbol] = std::max(
            sizes[symbol], true_size > 0 ? StandIn(true_size, least) : least);
      }
      return edge;
    };
    for (const int64_t bound : std::views::reverse(space.size_bounds())) {
      // The smaller is also tried, as the larger may turn out too much work.
      const bool just_past = add(grown(ones, bound + 1));
      if (add(grown(sizes, 2 * bound + 1)) || just_past)
        return bound == *space.size_bounds().rbegin();
    }
    return false;
  };
  if (!add_past_bound(stand_ins)) {
    for (const size_t symbol : stand_ins) add_past_bound({symbol});
  }
  const std::vector<Group> images = ImageAxes(space);
  for (const Group& image : images) add_past_bound(image);
  add(ones);
  for (const Group& group : groups) {
    add(With(sizes, group, 0));
    add_past_bound(group);
    add(With(sizes, group, 1));
  }
  // The least image that fits may be a single patch, which hides their order.
  for (const Group& image : images) {
    add(With(sizes, image, 2 * sizes[image.front()]));
    add(With(ones, image, kUsualImageSize));
  }
  for (const Group& group : groups) {
    add(With(sizes, group, sizes[group.front()] + 1));
    add(With(sizes, group, 2 * sizes[group.front()]));
  }
  return edges;
}

}  // namespace graphir::check
