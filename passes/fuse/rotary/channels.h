// Follows channels back through the operators that only pick and regroup them:
// Slice, Split, Gather, reshapes and widening Casts.

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_CHANNELS_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_CHANNELS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graphir/ir/graph.h"

namespace graphir::rotary {

// A tensor read as rows of `width` consecutive elements, whatever its shape.
struct Rows {
  Value* value;
  int64_t width;

  friend bool operator==(const Rows&, const Rows&) = default;
};

// The nearest tensor that several others are cut from, row by row.
struct Origin {
  Rows whole;
  // For each of those, the places in the whole's row that its own row has.
  std::vector<std::vector<int64_t>> channels;
  // What does the cutting.
  std::vector<const Node*> nodes;
};

// It looks at a bounded number of nodes, all of `graph`.
std::optional<Origin> FindOrigin(std::span<const Rows> parts,
                                 const Graph& graph);

// The product of `dims`, if it is static, positive and at most 65,536.
std::optional<int64_t> RowWidth(std::span<const Dim> dims);

}  // namespace graphir::rotary

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_CHANNELS_H_
