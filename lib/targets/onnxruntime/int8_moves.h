// Works round a fault in ONNX Runtime's optimiser, as of release 1.32.
//
// Where a Transpose, a Reshape or the like moves what a DequantizeLinear made
// of int8, the optimiser adds a Q/DQ pair after it. From opset 21 it marks that
// pair as int8, then changes it to uint8, and fails on its own result. It adds
// nothing where the model has such a pair already.

#ifndef GRAPHIR_LIB_TARGETS_ONNXRUNTIME_INT8_MOVES_H_
#define GRAPHIR_LIB_TARGETS_ONNXRUNTIME_INT8_MOVES_H_

#include <cstdint>

#include "graphir/ir/module.h"
#include "lib/ops/qdq_form.h"

namespace graphir::ort {

inline constexpr int64_t kInt8MoveFaultOpset = 21;

// Whether `node` would be such a move, without its pair, if it read `data`.
bool IsUnpairedInt8Move(const Node& node, const Value* data,
                        const QdqForm& form);

// Adds the pairs, which change no number. Returns how many.
int64_t PairInt8Moves(Module& module);

}  // namespace graphir::ort

#endif  // GRAPHIR_LIB_TARGETS_ONNXRUNTIME_INT8_MOVES_H_
