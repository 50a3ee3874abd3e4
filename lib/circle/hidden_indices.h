// Custom options are opaque, and may hold the index of a subgraph.

#ifndef GRAPHIR_LIB_CIRCLE_HIDDEN_INDICES_H_
#define GRAPHIR_LIB_CIRCLE_HIDDEN_INDICES_H_

#include <cstddef>

#include "graphir/ir/module.h"

namespace graphir::circle {

// The highest of `count` subgraphs that an unknown operator's options may name:
// any at all, unless they are a FlexBuffer, whose integers can be listed.
// Subgraphs up to that one must keep their indices.
size_t HighestHiddenIndex(const Module& module, size_t count);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_HIDDEN_INDICES_H_
