// The Circle operators that have an ONNX equivalent.

#ifndef GRAPHIR_PASSES_CONVERT_TO_ONNX_OPERATORS_H_
#define GRAPHIR_PASSES_CONVERT_TO_ONNX_OPERATORS_H_

#include <span>
#include <string>
#include <string_view>

#include "graphir/ir/op.h"

namespace graphir::to_onnx {

class Converter;

struct Operator {
  // As in the text form, without "circle.".
  std::string_view name;
  // The standard operator that does the work, or the main ones.
  std::string_view becomes;
  // Null if `becomes` takes the same inputs, and gives the same result before
  // the fused activation.
  void (*lower)(Converter&) = nullptr;
};
using Operators = std::span<const Operator>;

// Each is defined in the file of its name.
Operators ControlFlowOperators();
Operators ElementwiseOperators();
Operators IndexingOperators();
Operators LayerOperators();
Operators RecurrentOperators();
Operators ReductionOperators();
Operators ShapeOperators();
Operators SliceOperators();
Operators WindowOperators();

// Null if `op` is not converted.
const Operator* FindOperator(Op op);

// The table in docs/convert.md.
std::string OperatorsAsMarkdown();

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_CONVERT_TO_ONNX_OPERATORS_H_
