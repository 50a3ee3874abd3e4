// Which values a converted model can hold, and which nodes are ready for it.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_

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
// Whether it is valid, and all that it reads and computes is convertible.
bool IsReady(const Node& node);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_CONVERTIBLE_H_
