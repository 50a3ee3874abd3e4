// The results that depend on the runtime, which folding must leave to it.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RUNTIME_DEPENDENCE_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RUNTIME_DEPENDENCE_H_

#include <span>

#include "graphir/ir/node.h"
#include "graphir/ir/tensor.h"

namespace graphir::simplify {

// Whether a runtime may compute other than `results`, which the evaluator got
// from the node's constant inputs.
bool DependsOnRuntime(const Node& node, std::span<const Tensor> results);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RUNTIME_DEPENDENCE_H_
