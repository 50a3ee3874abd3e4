// Finds the types of a new builtin, which a Circle file must state.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_RESULT_TYPES_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_RESULT_TYPES_H_

#include "graphir/ir/node.h"

namespace graphir::circle {

// Requires that its types were just inferred. Leaves them unknown if the
// builtin has neither a rule nor a kernel that takes its operands.
void DeclareResultTypes(Node& node);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_RESULT_TYPES_H_
