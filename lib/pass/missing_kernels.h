// The standard operators that ONNX Runtime's CPU provider loads at some opsets
// and not at others.

#ifndef GRAPHIR_LIB_PASS_MISSING_KERNELS_H_
#define GRAPHIR_LIB_PASS_MISSING_KERNELS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "graphir/ir/node.h"

namespace graphir {

// Whether `node` is one of those, and does not load at `opset`.
bool LacksKernelAt(const Node& node, int64_t opset);

// A Target::accepts that refuses such a node at its graph's opset.
absl::Status AcceptIfLoadable(const Node& node);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_MISSING_KERNELS_H_
