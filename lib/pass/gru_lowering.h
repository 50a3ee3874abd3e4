// Writes ONNX's GRU only where a runtime can be expected to compute it.

#ifndef GRAPHIR_LIB_PASS_GRU_LOWERING_H_
#define GRAPHIR_LIB_PASS_GRU_LOWERING_H_

#include <vector>

#include "graphir/pass/target.h"

namespace graphir {

// For float32 and float16, which ONNX Runtime has kernels for.
absl::StatusOr<std::vector<Value*>> LowerGruForOnnx(const Builder& builder,
                                                    NodeSpec spec);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_GRU_LOWERING_H_
