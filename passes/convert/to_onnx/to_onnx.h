// The passes that convert to onnx.

#ifndef GRAPHIR_PASSES_CONVERT_TO_ONNX_TO_ONNX_H_
#define GRAPHIR_PASSES_CONVERT_TO_ONNX_TO_ONNX_H_

#include <vector>

#include "graphir/pass/pass.h"

namespace graphir {

std::vector<Pass> ConversionToOnnx(const Target& target);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_CONVERT_TO_ONNX_TO_ONNX_H_
