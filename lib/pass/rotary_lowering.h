// Writes RotaryEmbedding within what kernels accept.

#ifndef GRAPHIR_LIB_PASS_ROTARY_LOWERING_H_
#define GRAPHIR_LIB_PASS_ROTARY_LOWERING_H_

#include "graphir/pass/target.h"
#include "lib/pass/onnx_runtimes.h"

namespace graphir {

// Without position ids, the tables that it is given may have size 1 on their
// batch and sequence axes, which kernels do not allow.
Lowering RotaryLowering(OnnxRuntime runtime);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_ROTARY_LOWERING_H_
