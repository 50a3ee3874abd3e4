#include "graphir/passes/convert.h"

#include "graphir/ops/circle.h"
#include "passes/convert/conversions.h"

namespace graphir {

std::vector<Pass> ConversionFor(const Module& module, const Target& target) {
  const bool wants_circle = target.domains.Find(circle::kDomain).has_value();
  if (wants_circle == circle::IsCircle(module)) return {};
  return wants_circle ? ConversionToCircle(target) : ConversionToOnnx(target);
}

}  // namespace graphir
