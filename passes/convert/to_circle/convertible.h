// Which values a converted model can hold, and which nodes are ready for it.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_

#include "graphir/ir/module.h"

namespace graphir::to_circle {

// float32, bool, int64, and the integers of up to 32 bits.
bool IsConvertible(ElementType element);
// Also with at most one dynamic size, and 2^31 elements for each unit of that.
bool IsConvertible(const Type& type);
bool IsEmpty(const Type& type);
// False for an omitted value.
bool IsF32(const Value* value);
// Whether all that it reads and computes has a static shape.
bool IsStatic(const Node& node);

bool HasConvertibleOperands(const Node& node);
// Whether it reads data without elements, which few kernels are made for. An
// empty list of sizes or axes does not count.
bool ReadsEmptyData(const Node& node);
// Whether it is valid, and all that it reads and computes is convertible.
bool IsReady(const Node& node);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_
