// Writes the standard operator for rotary within what kernels accept.

#ifndef GRAPHIR_LIB_PASS_ROTARY_LOWERING_H_
#define GRAPHIR_LIB_PASS_ROTARY_LOWERING_H_

#include "graphir/pass/target.h"
#include "lib/pass/onnx_runtimes.h"

namespace graphir {

Lowering RotaryLowering(OnnxRuntime runtime);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_ROTARY_LOWERING_H_
