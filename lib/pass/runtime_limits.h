// What ONNX Runtime's kernels take, for the targets that write for it.

#ifndef GRAPHIR_LIB_PASS_RUNTIME_LIMITS_H_
#define GRAPHIR_LIB_PASS_RUNTIME_LIMITS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "graphir/ir/node.h"

namespace graphir {

// Each is a Target::accepts. Attention and rotary embedding have their limits
// in their lowerings.
absl::Status RuntimeAccepts(const Node& node);
absl::Status WebGpuAccepts(const Node& node);

// The last opset in which its CPU provider runs this standard operator, if that
// is not the newest.
std::optional<int64_t> LastOpsetInRuntime(Op op);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_RUNTIME_LIMITS_H_
