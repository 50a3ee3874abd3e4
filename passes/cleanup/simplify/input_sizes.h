// Reads sizes straight from a graph's inputs, where exporters take them from
// some later value, or through several steps.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_INPUT_SIZES_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_INPUT_SIZES_H_

#include <cstdint>
#include <span>

#include "graphir/pass/emitter.h"
#include "lib/support/hash_tables.h"

namespace graphir::simplify {

// Remembers the nodes that it is shown, which must come in the graph's order.
class InputSizes {
 public:
  InputSizes(const Graph& graph, PassContext& context);

  // Computes a shape tensor anew from what inference knows of its elements.
  Pass::Result Shorten(Node& node);

 private:
  struct Axis {
    Value* input;
    int64_t index;
  };

  Value* EarlierList(Dim size) const;
  bool IsReadable(Dim size) const;
  Value* InputWithShape(std::span<const Dim> sizes) const;
  Size Read(Dim size, Emitter& emit) const;

  PassContext& context_;
  HashMap<Dim, Axis> axes_;
  // The ids of nodes that give a list of that one size.
  HashMap<Dim, uint32_t> lists_;
};

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_INPUT_SIZES_H_
