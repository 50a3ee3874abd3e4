// Chooses sizes for the symbolic axes of a model's inputs.

#ifndef GRAPHIR_LIB_CHECK_SIZES_H_
#define GRAPHIR_LIB_CHECK_SIZES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "lib/check/input_space.h"

namespace graphir::check {

// Indices of symbols that get one size.
using Group = std::vector<size_t>;
// A model may have thousands of symbols. Only the first are tried one by one.
inline constexpr size_t kMostVariedSymbols = 8;

// `sizes`, with `size` for each symbol of `group`.
Sizes With(Sizes sizes, const Group& group, int64_t size);
// Pairs of symbols that may be an image's height and width.
std::vector<Group> ImageAxes(const InputSpace& space);

void AddOnce(auto& list, const auto& item) {
  if (std::ranges::count(list, item) == 0) list.push_back(item);
}

// Which symbols SmallSizes tells apart.
enum class Distinct : uint8_t { kAll, kNamed, kNone };

// Sizes from `least` up.
Sizes SmallSizes(const InputSpace& space, int64_t least, Distinct distinct);

// Variations of `sizes`, which put 0, 1, a neighbour, the double, and a size
// past every constant bound for one symbol or for several. The source need not
// run on them.
std::vector<Sizes> EdgeSizes(const InputSpace& space, const Sizes& sizes);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_SIZES_H_
