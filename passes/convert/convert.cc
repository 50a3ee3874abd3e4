#include "graphir/passes/convert.h"

#include "graphir/ops/circle.h"
#include "graphir/passes/legalize.h"
#include "passes/convert/conversions.h"

namespace graphir {

std::vector<Pass> ConversionFor(const Module& module, const Target& target) {
  const bool wants_circle = target.domains.Find(circle::kDomain).has_value();
  std::vector<Pass> passes;
  if (wants_circle != circle::IsCircle(module)) {
    passes =
        wants_circle ? ConversionToCircle(target) : ConversionToOnnx(target);
  } else if (wants_circle && target.format == "tflite") {
    passes = ConversionToTflite(module);
  }
  if (!wants_circle && target.max_opset > 0)
    passes.push_back(LowerOpset(target.max_opset));
  for (Pass& pass : passes) pass = pass.Required();
  return passes;
}

}  // namespace graphir
