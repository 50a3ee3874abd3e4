// Writes the standard GRU only where a runtime computes it rightly.

#ifndef GRAPHIR_LIB_PASS_GRU_LOWERING_H_
#define GRAPHIR_LIB_PASS_GRU_LOWERING_H_

#include <vector>

#include "graphir/pass/target.h"

namespace graphir {

// For float32 and float16, which ONNX Runtime has kernels for. The result
// survives an empty batch, as that runtime's kernel alone does not.
absl::StatusOr<std::vector<Value*>> LowerGruForOnnx(const Builder& builder,
                                                    NodeSpec spec);

// Within the contract in docs/gru.md. The first result, the state of every
// step, is null.
absl::StatusOr<std::vector<Value*>> LowerGruForCircle(const Builder& builder,
                                                      const NodeSpec& spec);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_GRU_LOWERING_H_
