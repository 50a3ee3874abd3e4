// Finds the obstacles that show without trying a rewrite.

#ifndef GRAPHIR_PASSES_CONVERT_TO_ONNX_SURVEY_H_
#define GRAPHIR_PASSES_CONVERT_TO_ONNX_SURVEY_H_

#include "graphir/ir/module.h"
#include "passes/convert/obstacles.h"

namespace graphir::to_onnx {

bool IsCircleOp(Op op);
// Whether Survey has nothing against the node's operands and results.
bool HasPlainValues(const Node& node);

// Adds the tensors and operators that ONNX has no equivalent for, in all graphs
// that can run. Returns false if the subgraphs are too many to copy into their
// callers, so that no rewrite should be tried.
bool Survey(const Module& module, Obstacles& obstacles);

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_CONVERT_TO_ONNX_SURVEY_H_
