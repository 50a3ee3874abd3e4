// Other spellings for the nodes whose kernels a later opset loses.

#ifndef GRAPHIR_LIB_PASS_RESPELL_H_
#define GRAPHIR_LIB_PASS_RESPELL_H_

#include "graphir/ir/node.h"

namespace graphir {

// Replaces `node` by other operators of its graph's opset that compute the
// same, and erases it. False, with nothing changed, if there are none.
bool Respell(Node& node);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_RESPELL_H_
