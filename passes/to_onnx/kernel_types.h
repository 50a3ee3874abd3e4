// The element types for which ONNX Runtime has CPU kernels.

#ifndef GRAPHIR_PASSES_TO_ONNX_KERNEL_TYPES_H_
#define GRAPHIR_PASSES_TO_ONNX_KERNEL_TYPES_H_

#include <optional>
#include <string_view>

#include "graphir/ir/element_type.h"

namespace graphir::to_onnx {

// The type in which to run the standard operator `op` on data of `element`:
// that itself, or one that holds all its numbers. Nothing if there is none.
std::optional<ElementType> KernelTypeFor(std::string_view op,
                                         ElementType element);

// What LiteRT gives as the maximum, or else the minimum, of no elements: the
// finite number that loses against all others. For types of up to 32 bits.
double StartOfExtreme(ElementType element, bool is_max);

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_TO_ONNX_KERNEL_TYPES_H_
