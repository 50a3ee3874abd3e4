// I-ViT's integer approximations of Softmax, GELU and LayerNorm, with their
// gradients. docs/ivit.md defines them.
//
//   module.opsets().Set(ops::kGraphirDomain, ops::kGraphirDomainVersion);
//   Node& node = builder.Create({ops::kShiftMax, {x, scale}, {}, 2});
//
// Export to ONNX defines each forward operator by a function, which raises the
// IR version to at least 9. The gradients get none. Export refuses a bad
// attribute or constant, but a function gives NaN for a scale or gamma that is
// bad only at run time. Import keeps any other function of the same name.
//
// With the exact gradient, ILayerNormGrad gives a constant row a `dx` of zero.

#ifndef GRAPHIR_OPS_IVIT_H_
#define GRAPHIR_OPS_IVIT_H_

#include <cstdint>
#include <string_view>

#include "graphir/ir/op.h"

#pragma GCC visibility push(default)
namespace graphir::ops {

inline constexpr std::string_view kGraphirDomain = "graphir";
inline constexpr int64_t kGraphirDomainVersion = 1;
// The least standard opset in which an ONNX file can define the forward
// operators: their bodies need CastLike.
inline constexpr int64_t kIvitLeastOpset = 15;

// (x, scale) -> (y, out_scale)
inline const Op kShiftMax(kGraphirDomain, "ShiftMax");
inline const Op kShiftGelu(kGraphirDomain, "ShiftGELU");
// (x, scale, gamma, beta) -> (y, out_scale)
inline const Op kILayerNorm(kGraphirDomain, "ILayerNorm");

// (dy, x, scale) -> dx
inline const Op kShiftMaxGrad(kGraphirDomain, "ShiftMaxGrad");
inline const Op kShiftGeluGrad(kGraphirDomain, "ShiftGELUGrad");
// (dy, x, scale, gamma, beta) -> (dx, dgamma, dbeta)
inline const Op kILayerNormGrad(kGraphirDomain, "ILayerNormGrad");

}  // namespace graphir::ops
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_IVIT_H_
