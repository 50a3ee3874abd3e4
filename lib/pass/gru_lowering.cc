#include "lib/pass/gru_lowering.h"

#include <utility>

#include "lib/support/errors.h"

namespace graphir {

absl::StatusOr<std::vector<Value*>> LowerGruForOnnx(const Builder& builder,
                                                    NodeSpec spec) {
  const ElementType element = spec.inputs.empty() || !spec.inputs[0]
                                  ? ElementType::kUnknown
                                  : spec.inputs[0]->type().element_type();
  if (element == ElementType::kF64 || element == ElementType::kBF16) {
    return Invalid("needs a kernel for ", ToString(element),
                   ", which ONNX Runtime lacks");
  }
  return EmitAsIs(builder, std::move(spec));
}

}  // namespace graphir
