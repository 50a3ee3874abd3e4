// What the built-in ONNX targets write for.

#ifndef GRAPHIR_LIB_PASS_ONNX_RUNTIMES_H_
#define GRAPHIR_LIB_PASS_ONNX_RUNTIMES_H_

#include <cstdint>
#include <string_view>

#include "graphir/ir/op.h"

namespace graphir {

enum class OnnxRuntime : uint8_t {
  kAny,     // Standard operators only.
  kCpu,     // ONNX Runtime's CPU provider.
  kWebGpu,  // Its WebGPU provider.
};

inline constexpr std::string_view kRuntimeDomain = "com.microsoft";
inline const Op kMultiHeadAttention(kRuntimeDomain, "MultiHeadAttention");

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_ONNX_RUNTIMES_H_
