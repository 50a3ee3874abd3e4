// The IR version that a file states.

#ifndef GRAPHIR_LIB_ONNX_IR_VERSION_H_
#define GRAPHIR_LIB_ONNX_IR_VERSION_H_

#include <cstdint>

#include "graphir/ir/module.h"

namespace graphir {

// Earlier models have no opset imports, and are written in opset 1.
inline constexpr int64_t kFirstIrWithOpsets = 3;
// From here on an initializer need not be listed as an input, and one that is
// listed is only a default.
inline constexpr int64_t kFirstIrWithDefaults = 4;
inline constexpr int64_t kFirstIrWithFunctions = 8;
inline constexpr int64_t kFirstIrWithParameterDefaults = 9;
inline constexpr int64_t kFirstIrWithOverloads = 10;

// The version that the module states, since runtimes refuse versions newer than
// they know. If it states none, the oldest that supports all that it uses.
int64_t IrVersionOf(const Module& module);

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_IR_VERSION_H_
