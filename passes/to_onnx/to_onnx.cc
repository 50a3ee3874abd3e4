#include "passes/to_onnx/to_onnx.h"

namespace graphir {

std::vector<Pass> ConversionToOnnx(const Target& /*target*/) { return {}; }

}  // namespace graphir
