// Which values a converted model can hold, and which nodes are ready for it.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_

#include <string>

#include "absl/status/status.h"
#include "graphir/ir/module.h"

namespace graphir::to_circle {

// float32, bool, int64, and the integers of up to 32 bits.
bool IsConvertible(ElementType element);
// Also static, and with at most 2^31 elements.
bool IsConvertible(const Type& type);
bool IsEmpty(const Type& type);

bool HasConvertibleOperands(const Node& node);
// Whether it reads data without elements, which few kernels are made for. An
// empty list of sizes or axes does not count.
bool ReadsEmptyData(const Node& node);
// Checks `node` against ONNX's schemas. OK if the module has none.
absl::Status Validate(const Node& node);
// Whether it is valid, and all that it reads and computes is convertible.
bool IsReady(const Node& node);

// Why inlining or unrolling may not add `count` nodes, or empty. All that the
// module has already counts too, so that many sites cannot add up.
std::string WhyNoRoomFor(double count, const Module& module);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_
