// Writes the standard operator for attention within what kernels accept.

#ifndef GRAPHIR_LIB_PASS_ATTENTION_LOWERING_H_
#define GRAPHIR_LIB_PASS_ATTENTION_LOWERING_H_

#include "graphir/pass/target.h"
#include "lib/pass/onnx_runtimes.h"

namespace graphir {

// A query whose mask is minus infinity for every key gives 0 in some kernels
// and NaN in others. A caller that cares must guard the result.
Lowering AttentionLowering(OnnxRuntime runtime);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_ATTENTION_LOWERING_H_
