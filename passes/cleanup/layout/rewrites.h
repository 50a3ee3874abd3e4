// The changes that sink-transposes is made of. Each is a checked Rewrite, and
// keeps what the graph computes.

#ifndef GRAPHIR_PASSES_CLEANUP_LAYOUT_REWRITES_H_
#define GRAPHIR_PASSES_CLEANUP_LAYOUT_REWRITES_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/layout/frame.h"

namespace graphir::layout {

// The data of a constant that a move transposes ahead of a run.
std::optional<Tensor> TransposableConstant(const Value& value);
// Whether it is a Shape in `graph` that BypassForShapes can serve.
bool ReadsOnlyShape(const Node& node, const Graph& graph);

// The data that moves have given to shared constants, by id and order, so that
// their users hold one copy.
using TransposedData = HashMap<std::pair<uint32_t, Order>, Tensor>;

// Puts the node in its new order, with a Transpose at each port whose order
// changes.
Pass::Result ApplyMove(const Move& move, TransposedData& transposed,
                       PassContext& context);

// The rest take a Transpose and its order.

// Merges it with the Transpose before it, and drops it if it does nothing.
// Returns what stands for its result, or null if it stays.
absl::StatusOr<Value*> MergeTranspose(Node& node, const Order& order,
                                      PassContext& context);
// If only Shapes use it, lets them permute the sizes of its input instead.
Pass::Result BypassForShapes(Node& node, const Order& order,
                             PassContext& context);
// If it moves no element, makes it a Reshape.
Pass::Result ReshapeInstead(Node& node, const Order& order,
                            PassContext& context);

}  // namespace graphir::layout

#endif  // GRAPHIR_PASSES_CLEANUP_LAYOUT_REWRITES_H_
