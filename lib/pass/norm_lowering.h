// Writes an RMS norm for ONNX Runtime, also where the opset has none.

#ifndef GRAPHIR_LIB_PASS_NORM_LOWERING_H_
#define GRAPHIR_LIB_PASS_NORM_LOWERING_H_

#include <vector>

#include "graphir/pass/target.h"

namespace graphir {

absl::StatusOr<std::vector<Value*>> LowerRmsNormForRuntime(
    const Builder& builder, NodeSpec spec);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_NORM_LOWERING_H_
