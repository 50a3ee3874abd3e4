// Orders of axes. As in Transpose's `perm`, an order lists for each new axis
// the old one.

#ifndef GRAPHIR_PASSES_CLEANUP_LAYOUT_ORDER_H_
#define GRAPHIR_PASSES_CLEANUP_LAYOUT_ORDER_H_

#include <optional>
#include <span>

#include "graphir/ir/node.h"
#include "graphir/ir/tensor.h"
#include "graphir/ops/axes.h"

namespace graphir::layout {

using Order = Ints;

// Whether the two orders of a tensor with `dims` differ only in where its axes
// of size 1 stand, so that its elements lie alike in both.
bool LieAlike(const Order& a, const Order& b, std::span<const Dim> dims);

// Whether it is a Transpose, or a TRANSPOSE that could be written again.
bool IsTranspose(const Node& node);

// The order of such a node in `graph`. Nothing for any other, or for null.
std::optional<Order> OrderOf(const Node* node, const Graph& graph);

// Requires elements of whole bytes. Shares the data if no element moves.
Tensor Transposed(const Tensor& data, const Order& order);

}  // namespace graphir::layout

#endif  // GRAPHIR_PASSES_CLEANUP_LAYOUT_ORDER_H_
