// Finds what one graph holds or computes twice.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_DUPLICATES_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_DUPLICATES_H_

#include <cstddef>
#include <cstdint>

#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"

namespace graphir::simplify {

// Remembers the nodes that it is shown, which must come in the graph's order.
class Duplicates {
 public:
  explicit Duplicates(PassContext& context, size_t expected_nodes = 0)
      : context_(context) {
    nodes_.reserve(expected_nodes);
  }

  // Replaces `node` by an earlier one with the same operator, operands and
  // attributes.
  bool MergeNode(Node& node);
  // Replaces a shape tensor by an earlier one with the same elements, however
  // each was computed.
  Pass::Result ReuseShape(Node& node);

 private:
  PassContext& context_;
  // Node ids by hash.
  HashMap<size_t, uint32_t> nodes_;
  HashMap<size_t, uint32_t> shapes_;
};

// Keeps one of each set of equal constants. It reads a large weight only if
// another has its type, and reads it whole only if another also starts and ends
// like it.
bool MergeConstants(Graph& graph, PassContext& context);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_DUPLICATES_H_
