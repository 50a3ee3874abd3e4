// Plans how to join a row of parts with operators of limited width.

#ifndef GRAPHIR_PASSES_LEGALIZE_SPLIT_CONCAT_NARROW_TREE_H_
#define GRAPHIR_PASSES_LEGALIZE_SPLIT_CONCAT_NARROW_TREE_H_

#include <cstddef>
#include <span>
#include <vector>

namespace graphir {

// Items 0 to n - 1 are the parts, and item n + i is group i. A group lists
// neighbouring items in order, and comes after them. The last is the whole row.
using NarrowTree = std::vector<std::vector<size_t>>;

// Gives the fewest groups of at most `limit` items, which for n parts is
// ceil((n - 1) / (limit - 1)). Each level copies a part once more, so the
// lightest neighbours are joined first, as in Huffman's algorithm.
// O(n log n); needs n > limit >= 2.
NarrowTree PlanNarrowTree(std::span<const double> weights, size_t limit);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_LEGALIZE_SPLIT_CONCAT_NARROW_TREE_H_
