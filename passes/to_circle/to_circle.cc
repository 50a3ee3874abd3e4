#include "passes/to_circle/to_circle.h"

namespace graphir {

std::vector<Pass> ConversionToCircle(const Target& /*target*/) { return {}; }

}  // namespace graphir
