// What is known of ONNX Runtime.

#ifndef GRAPHIR_LIB_TARGETS_ONNXRUNTIME_ONNXRUNTIME_H_
#define GRAPHIR_LIB_TARGETS_ONNXRUNTIME_ONNXRUNTIME_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graphir/eval/backend.h"
#include "graphir/pass/target.h"
#include "graphir/targets/onnxruntime.h"
#include "lib/ops/builtin_ops.h"

namespace graphir {
class Emitter;
}

namespace graphir::ort {

void AddOps(OpTable& table);
void AddKernels(KernelTable& table);

enum class Provider : uint8_t {
  kAny,  // Standard operators only, for any runtime.
  kCpu,
  kWebGpu,
};

// A query whose mask is minus infinity for every key gives 0 in some kernels
// and NaN in others. A caller that cares must guard the result.
Lowering AttentionLowering(Provider provider);
// Without position ids, the tables that it is given may have size 1 on their
// batch and sequence axes, which kernels do not allow.
Lowering RotaryLowering(Provider provider);
// For float32 and float16, which have kernels. The result survives an empty
// batch, as the kernel alone does not. `write` writes the operator itself.
using RecurrentWriter = std::function<std::vector<Value*>(Emitter&, NodeSpec)>;
Lowering RecurrentLowering(Provider provider, RecurrentWriter write);
// The reason to refuse an operator that the runtime has at any opset.
std::string NeedsOpsetOrRuntime(int64_t opset);

// The CPU provider's operators, and a Target::accepts for its other limits.
// Attention and rotary embedding have theirs in their lowerings.
const Legality& CpuTable();
absl::Status CpuAccepts(const Node& node);

// Makes a target for the CPU provider one for WebGPU.
void AdaptToWebGpu(Target& target);

// The CPU provider loads some standard operators at some opsets and not at
// others. Whether `node` is one of those, and does not load at `opset`.
bool LacksKernelAt(const Node& node, int64_t opset);
// A Target::accepts that refuses such a node at its graph's opset.
absl::Status AcceptIfLoadable(const Node& node);
// Replaces such a node by other operators of its graph's opset that compute the
// same, and erases it. False, with nothing changed, if there are none.
bool Respell(Node& node);

}  // namespace graphir::ort

#endif  // GRAPHIR_LIB_TARGETS_ONNXRUNTIME_ONNXRUNTIME_H_
