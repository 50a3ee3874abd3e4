// What is known of ONNX Runtime's fused activations, normalisations and layers.

#ifndef GRAPHIR_LIB_OPS_RUNTIME_OPS_H_
#define GRAPHIR_LIB_OPS_RUNTIME_OPS_H_

#include "lib/ops/builtin_ops.h"

namespace graphir {

void AddRuntimeOps(OpTable& table);

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_RUNTIME_OPS_H_
