// Encodes a whole module as a ModelProto.

#ifndef GRAPHIR_LIB_ONNX_MODEL_ENCODER_H_
#define GRAPHIR_LIB_ONNX_MODEL_ENCODER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"
#include "lib/onnx/encoder.h"
#include "lib/onnx/wire.h"

namespace graphir {

// `module` must pass Verify. Without a layout every tensor is inline.
absl::StatusOr<WireWriter> EncodeModel(const Module& module,
                                       SideFileLayout* layout);

// The FunctionProto that EncodeModel writes for one of I-ViT's operators. It
// requires what ivit::AddBody does.
std::string EncodeIvitBody(Op op, int64_t opset);

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_MODEL_ENCODER_H_
