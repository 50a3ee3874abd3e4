// I-ViT's integer approximations of Softmax, GELU and LayerNorm, with their
// gradients. docs/ivit.md defines them.
//
//   module.opsets().Set(ops::kIvitDomain, ops::kIvitDomainVersion);
//   Node& node = builder.Create({ops::kShiftMax, {x, scale}, {{"bits", 16}},
//   2});

#ifndef GRAPHIR_OPS_IVIT_H_
#define GRAPHIR_OPS_IVIT_H_

#include <cstdint>
#include <string_view>

#include "graphir/ir/op.h"

namespace graphir::ops {

inline constexpr std::string_view kIvitDomain = "graphir";
inline constexpr int64_t kIvitDomainVersion = 1;
// The least standard opset in which an ONNX file can define the forward
// operators: their bodies need CastLike.
inline constexpr int64_t kIvitLeastOpset = 15;

// (x, scale) -> (y, out_scale)
inline const Op kShiftMax(kIvitDomain, "ShiftMax");
inline const Op kShiftGelu(kIvitDomain, "ShiftGELU");
// (x, scale, gamma, beta) -> (y, out_scale)
inline const Op kILayerNorm(kIvitDomain, "ILayerNorm");

// (dy, x, scale) -> dx
inline const Op kShiftMaxGrad(kIvitDomain, "ShiftMaxGrad");
inline const Op kShiftGeluGrad(kIvitDomain, "ShiftGELUGrad");
// (dy, x, scale, gamma, beta) -> (dx, dgamma, dbeta)
inline const Op kILayerNormGrad(kIvitDomain, "ILayerNormGrad");

}  // namespace graphir::ops

#endif  // GRAPHIR_OPS_IVIT_H_
