// Which values a converted model can hold, and which nodes are ready for it.

#ifndef GRAPHIR_PASSES_TO_CIRCLE_FITNESS_H_
#define GRAPHIR_PASSES_TO_CIRCLE_FITNESS_H_

#include "absl/status/status.h"
#include "graphir/ir/graph.h"

namespace graphir::to_circle {

// float32, bool, int64, and the integers of up to 32 bits.
bool IsFit(ElementType element);
bool IsStatic(const Type& type);
bool IsFit(const Type& type);
bool IsEmpty(const Type& type);

bool HasFitOperands(const Node& node);
// Whether it reads data without elements, which few kernels are made for. An
// empty list of sizes or axes does not count.
bool ReadsEmptyData(const Node& node);
// Why it breaks ONNX's specification, if the module has that.
absl::Status Validate(const Node& node);
// Whether it is valid, and all that it reads and computes is fit.
bool IsReady(const Node& node);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_TO_CIRCLE_FITNESS_H_
