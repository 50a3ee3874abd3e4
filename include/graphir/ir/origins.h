// Which nodes of the source model a fused node stands for.

#ifndef GRAPHIR_IR_ORIGINS_H_
#define GRAPHIR_IR_ORIGINS_H_

#include <string>
#include <vector>

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

// The names of those nodes, or of their first outputs or else their operators
// if they had none. Empty for a node that was not fused. Past 32 names, the
// last is "...". They are kept in the node's metadata as "graphir.origins", so
// ONNX and `.gir` files hold them. Circle has no place for them.
std::vector<std::string> OriginsOf(const Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_ORIGINS_H_
