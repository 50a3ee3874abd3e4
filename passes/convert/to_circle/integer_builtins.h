// Writes builtins whose results have scales.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INTEGER_BUILTINS_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INTEGER_BUILTINS_H_

#include <string>

#include "graphir/ops/quantization.h"
#include "graphir/pass/emitter.h"

namespace graphir::to_circle {

// `version` is the first that has the kernel for those integers.
Value* CallWithScales(NodeSpec spec, int version, const Type& type, Notes notes,
                      Emitter& emit);

Value* Quantized(Value* real, const Quantization& by, ElementType stored,
                 Emitter& emit);
Value* Dequantized(Value* integers, Emitter& emit);
Value* QuantizedConstant(const Tensor& data, const Quantization& by,
                         std::string name, Emitter& emit);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INTEGER_BUILTINS_H_
