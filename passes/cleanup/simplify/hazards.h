// The cases in which simplifying would change what a runtime does.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_HAZARDS_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_HAZARDS_H_

#include <cstdint>
#include <span>

#include "graphir/ir/node.h"
#include "graphir/ir/tensor.h"
#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"

namespace graphir::simplify {

// Whether a runtime may compute other than `results`, which the evaluator got
// from the node's constant inputs.
bool DependsOnRuntime(const Node& node, std::span<const Tensor> results);

// The ids of the nodes in regions that cannot run, and of all that they depend
// on. Each is reported as a refusal. Types must be current.
HashSet<uint32_t> NodesToSpare(PassContext& context);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_HAZARDS_H_
