// What ONNX Runtime's kernels take, for the targets that write for it.

#ifndef GRAPHIR_LIB_PASS_RUNTIME_LIMITS_H_
#define GRAPHIR_LIB_PASS_RUNTIME_LIMITS_H_

#include "absl/status/status.h"
#include "graphir/ir/node.h"

namespace graphir {

// Each is a Target::accepts. Attention and rotary embedding have their limits
// in their lowerings.
absl::Status RuntimeAccepts(const Node& node);
absl::Status WebGpuAccepts(const Node& node);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_RUNTIME_LIMITS_H_
