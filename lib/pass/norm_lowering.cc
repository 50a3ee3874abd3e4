#include "lib/pass/norm_lowering.h"

#include <cstdint>
#include <utility>

#include "lib/pass/onnx_runtimes.h"
#include "lib/support/errors.h"

namespace graphir {

// The runtime's SimplifiedLayerNormalization squats in the standard domain,
// where it makes a model invalid. Its Skip form does not, and doubling the
// input, with four times the epsilon, leaves the result as it is.
absl::StatusOr<std::vector<Value*>> LowerRmsNormForRuntime(
    const Builder& builder, NodeSpec spec) {
  constexpr int64_t kStandardOpset = 23;
  if (builder.graph().opset() >= kStandardOpset)
    return EmitAsIs(builder, std::move(spec));
  spec.inputs.resize(2);
  Value* x = spec.inputs[0];
  Value* scale = spec.inputs[1];
  const Type type = x && scale ? x->type() : Type();
  const auto epsilon = spec.attributes.GetOr<float>("epsilon", 1e-5F);
  // The GPU providers add float16 in float16, where the doubling can overflow.
  if (type.element_type() != ElementType::kF32 || !epsilon ||
      (type.rank() != 2 && type.rank() != 3) ||
      scale->type().element_type() != type.element_type() ||
      spec.attributes.GetOr<int64_t>("axis", -1) != -1) {
    return Invalid("needs opset ", kStandardOpset, ": pass --opset ",
                   kStandardOpset);
  }
  return EmitAsIs(builder,
                  {Op(kRuntimeDomain, "SkipSimplifiedLayerNormalization"),
                   {x, x, scale},
                   {{"epsilon", 4 * *epsilon}}});
}

}  // namespace graphir
