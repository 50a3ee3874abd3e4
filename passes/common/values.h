// Small questions about values and their sizes.

#ifndef GRAPHIR_PASSES_COMMON_VALUES_H_
#define GRAPHIR_PASSES_COMMON_VALUES_H_

#include <algorithm>
#include <span>

#include "graphir/ir/graph.h"
#include "graphir/ops/layout_views.h"

namespace graphir {

// False for an omitted output.
inline bool IsUsed(const Value* value) { return value && !value->is_dead(); }

// Null unless a node of `graph` computes it: reaching out of a loop would move
// work into it.
inline Node* ProducerIn(const Graph& graph, const Value& value) {
  Node* node = value.producer();
  return node && &node->graph() == &graph ? node : nullptr;
}

inline std::span<const Dim> DimsOf(const Value* value) {
  return value->type().dims();
}

// Whether it has an integer operand that is not known ahead of a run. The check
// may then find no indices, axes or sizes on which it runs.
inline bool ReadsComputedIntegers(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input && IsInteger(input->type().element_type()) &&
           !ViewKnown(*input);
  });
}

}  // namespace graphir

#endif  // GRAPHIR_PASSES_COMMON_VALUES_H_
