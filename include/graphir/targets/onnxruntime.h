// What passes need to know of ONNX Runtime.

#ifndef GRAPHIR_TARGETS_ONNXRUNTIME_H_
#define GRAPHIR_TARGETS_ONNXRUNTIME_H_

#include <optional>
#include <string_view>

#include "graphir/ir/element_type.h"
#include "graphir/ir/op.h"

#pragma GCC visibility push(default)
namespace graphir::ort {

inline constexpr std::string_view kDomain = "com.microsoft";

inline const Op kBiasGelu(kDomain, "BiasGelu");
inline const Op kDynamicQuantizeMatMul(kDomain, "DynamicQuantizeMatMul");
inline const Op kFastGelu(kDomain, "FastGelu");
inline const Op kFusedConv(kDomain, "FusedConv");
inline const Op kFusedMatMul(kDomain, "FusedMatMul");
inline const Op kGatherBlockQuantized(kDomain, "GatherBlockQuantized");
inline const Op kGelu(kDomain, "Gelu");
inline const Op kMatMulIntegerToFloat(kDomain, "MatMulIntegerToFloat");
inline const Op kMatMulNBits(kDomain, "MatMulNBits");
inline const Op kMultiHeadAttention(kDomain, "MultiHeadAttention");
inline const Op kQuickGelu(kDomain, "QuickGelu");
inline const Op kRotaryEmbedding(kDomain, "RotaryEmbedding");
inline const Op kSkipLayerNorm(kDomain, "SkipLayerNormalization");
inline const Op kSkipRmsNorm(kDomain, "SkipSimplifiedLayerNormalization");

// The type in which its CPU provider can run the standard operator `op` on data
// of `element`: that itself, or one that holds all its numbers. Nothing if
// there is none.
std::optional<ElementType> KernelTypeFor(Op op, ElementType element,
                                         int64_t opset);

}  // namespace graphir::ort
#pragma GCC visibility pop

#endif  // GRAPHIR_TARGETS_ONNXRUNTIME_H_
