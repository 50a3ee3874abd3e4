// The parts from which each format's rules for OpInfo::count_operations are
// made.

#ifndef GRAPHIR_LIB_OPS_OPERATION_RULES_H_
#define GRAPHIR_LIB_OPS_OPERATION_RULES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graphir/ops/registry.h"

namespace graphir::operations {

// Both are unknown for null. `axis` may count from the end.
Dim ElementsOf(const Value* value);
Dim SizeOf(const Value* value, int64_t axis);

Dim None(const Node& node);
// One for each element of the first result, or of the first operand.
Dim PerResult(const Node& node);
Dim PerOperand(const Node& node);

// Each result is a sum over the weights of its channel, which `axis` of the
// operand `weights` lists.
OperationRule Gathering(size_t weights, int64_t axis);
// The transpose of that: each element of the operand `data` meets the weights
// of its channel.
OperationRule Scattering(size_t data, size_t weights, int64_t axis);
// Each row of the first operand is a step that uses all of these weights, of
// which some may be omitted.
OperationRule Stepping(std::vector<size_t> weights);
// For queries, keys and values. The past keys are the operand `past`.
OperationRule Attending(size_t past);

}  // namespace graphir::operations

#endif  // GRAPHIR_LIB_OPS_OPERATION_RULES_H_
