// What a conversion to ONNX does before and after it converts the nodes.

#ifndef GRAPHIR_PASSES_CONVERT_TO_ONNX_STEPS_H_
#define GRAPHIR_PASSES_CONVERT_TO_ONNX_STEPS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "graphir/ir/module.h"
#include "passes/convert/obstacles.h"

namespace graphir::to_onnx {

// Makes it an ONNX module that still holds Circle's operators, so that standard
// ones may be written. Types must not be inferred anew while those are left.
absl::Status OpenAsOnnx(Module& module, int64_t opset);

// Turns variables into inputs and outputs, after the model's own, and pairs
// them in its metadata. It leaves those that it cannot.
void ExposeState(Module& module);

// Once all operators are standard ones, removes what is left of Circle.
// `stated` has the type that Circle gave each output.
void CloseAsOnnx(Module& module, const std::vector<Type>& stated);

bool IsCircleOp(Op op);
bool CallsSubgraph(const Node& node);
// Whether Survey has nothing against the node's operands and results.
bool HasConvertibleValues(const Node& node);

// Adds the tensors and operators that ONNX has no equivalent for, in all graphs
// that can run. Returns false if the subgraphs are too many to copy into their
// callers, so that no rewrite should be tried.
bool Survey(const Module& module, Obstacles& obstacles);

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_CONVERT_TO_ONNX_STEPS_H_
