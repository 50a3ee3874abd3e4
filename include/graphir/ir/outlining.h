// Moves nodes into a function of their own, which is the reverse of Inline.
//
//   GRAPHIR_ASSIGN_OR_RETURN(Node* call,
//                            Outline({{conv, relu}}, Op("npu", "part_0")));

#ifndef GRAPHIR_IR_OUTLINING_H_
#define GRAPHIR_IR_OUTLINING_H_

#include <span>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// Replaces `nodes` by a call of the new function `op`, and returns that call.
// They must be of one graph that is no part of a function. The module imports
// the function's domain, at version 1 unless it has it.
//
// The function's inputs and outputs declare the types that their values had.
// Constants that are short, or that only these nodes use, move into it. Nodes
// that stand among them and need their results move behind the call. The nodes
// in the function have no inferred types until InferTypes.
//
// Fails, with nothing changed, if `op` is taken, if a result is pinned, or if a
// path leaves the nodes and comes back. Linear in the nodes from the first to
// the last.
absl::StatusOr<Node*> Outline(std::span<Node* const> nodes, Op op);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_OUTLINING_H_
