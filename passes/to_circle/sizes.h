// Inference leaves a size open where the specification or runtimes waver, and a
// converted model needs every size. These rules settle on ONNX Runtime's.

#ifndef GRAPHIR_PASSES_TO_CIRCLE_SIZES_H_
#define GRAPHIR_PASSES_TO_CIRCLE_SIZES_H_

#include "graphir/ir/module.h"

namespace graphir::to_circle {

// Gives the module a registry with those rules. It must be at opset 22 or
// later.
void SettleOpenSizes(Module& module);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_TO_CIRCLE_SIZES_H_
