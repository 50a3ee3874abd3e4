// Reads sizes straight from a graph's inputs, where exporters take them from
// whatever value is at hand, or through several steps.

#ifndef GRAPHIR_PASSES_SIMPLIFY_SIZES_H_
#define GRAPHIR_PASSES_SIMPLIFY_SIZES_H_

#include <cstdint>
#include <span>

#include "graphir/pass/rewrite.h"
#include "passes/common/hash_tables.h"

namespace graphir::simplify {

// Remembers the nodes that it is shown, which must come in the graph's order.
class Sizes {
 public:
  Sizes(const Graph& graph, PassContext& context);

  // Computes a shape tensor anew from what inference knows of its elements.
  Pass::Result Shorten(Node& node);

 private:
  struct Axis {
    Value* input;
    int64_t index;
  };

  Value* EarlierList(Dim size) const;
  bool IsAtHand(Dim size) const;
  Value* InputWithShape(std::span<const Dim> sizes) const;
  Value* EmitList(std::span<const Dim> sizes, Rewrite& rewrite) const;
  Value* EmitSize(Dim size, bool as_list, Rewrite& rewrite) const;

  PassContext& context_;
  HashMap<Dim, Axis> axes_;
  // The ids of nodes that give a list of that one size.
  HashMap<Dim, uint32_t> lists_;
};

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_SIMPLIFY_SIZES_H_
