// How much arithmetic a node does.
//
//   const Dim count = CountOperations(node);
//   if (count.is_static()) total += count.size();

#ifndef GRAPHIR_OPS_OPERATIONS_H_
#define GRAPHIR_OPS_OPERATIONS_H_

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

// For one run, from the inferred types. A multiply-add counts as 2, and a bias
// is left out. Other arithmetic counts as 1 for each element, be it an Add, an
// Exp or a Softmax. Moving elements is free, and so are calls and control flow,
// apart from the nodes that they run.
//
// It may be a formula over the inputs' sizes. It is unknown for an operator of
// which the registry does not say enough; see OpInfo::count_operations.
Dim CountOperations(const Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_OPERATIONS_H_
