// Type to and from ONNX's TypeProto.

#ifndef GRAPHIR_LIB_ONNX_TYPE_PROTO_H_
#define GRAPHIR_LIB_ONNX_TYPE_PROTO_H_

#include "absl/status/statusor.h"
#include "graphir/ir/type.h"
#include "onnx/onnx_pb.h"

namespace graphir {

// Both fail on an element type that is newer than this library.
absl::StatusOr<ElementType> ElementTypeFromOnnx(int64_t number);
absl::StatusOr<Type> TypeFromProto(const onnx::TypeProto& proto);

void TypeToProto(const Type& type, onnx::TypeProto& proto);

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_TYPE_PROTO_H_
