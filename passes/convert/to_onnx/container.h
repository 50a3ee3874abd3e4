// What a conversion changes around the nodes: opsets, notes, declared types and
// the facts about the file.

#ifndef GRAPHIR_PASSES_CONVERT_TO_ONNX_CONTAINER_H_
#define GRAPHIR_PASSES_CONVERT_TO_ONNX_CONTAINER_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "graphir/ir/module.h"

namespace graphir::to_onnx {

// Keeps the element type and the rank.
Type WithoutSizes(const Type& type);

// Makes it an ONNX module that still holds Circle's operators, so that standard
// ones may be written. Types must not be inferred anew while those are left.
absl::Status OpenAsOnnx(Module& module, int64_t opset);

// Once all operators are standard ones, removes what is left of Circle.
// `stated` has the type that Circle gave each output.
void CloseAsOnnx(Module& module, const std::vector<Type>& stated);

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_CONVERT_TO_ONNX_CONTAINER_H_
