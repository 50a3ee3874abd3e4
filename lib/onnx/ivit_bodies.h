// I-ViT's forward operators as functions of standard ones, so that any ONNX
// runtime can run them. Only files hold these functions: export adds them, and
// import drops one that is exactly what export writes. Any other function of
// the same name is the model's own, and stays.

#ifndef GRAPHIR_LIB_ONNX_IVIT_BODIES_H_
#define GRAPHIR_LIB_ONNX_IVIT_BODIES_H_

#include <cstddef>
#include <cstdint>

#include "graphir/ir/module.h"

namespace graphir::ivit {

// y and out_scale.
inline constexpr size_t kNumBodyOutputs = 2;

bool HasBody(Op op);

// Adds the function to `module`. Requires HasBody(op), and an opset of at least
// ops::kIvitLeastOpset.
Function& AddBody(Op op, int64_t opset, Module& module);

}  // namespace graphir::ivit

#endif  // GRAPHIR_LIB_ONNX_IVIT_BODIES_H_
