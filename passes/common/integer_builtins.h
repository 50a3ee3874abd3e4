// The builtins that have int8 kernels, what those ask of their scales, and how
// to write them.

#ifndef GRAPHIR_PASSES_COMMON_INTEGER_BUILTINS_H_
#define GRAPHIR_PASSES_COMMON_INTEGER_BUILTINS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "graphir/ops/quantization.h"
#include "graphir/pass/emitter.h"

namespace graphir::builtins {

struct Kernel {
  // What LiteRT needs of the scale of the result.
  enum class Kind : uint8_t {
    kMoves,
    kLayer,
    kRescales,
    kMultiplies,
    kKeeps,
    kFraction,
    kSignedFraction
  };
  std::string_view name;
  Kind kind;
  int version;
  int64_t channel_axis = 0;  // Of a layer's weights.

  // For the kinds whose results can have only one.
  std::optional<Quantization> FixedScale() const;
};
// Null if there is none for `node`, which may be null.
const Kernel* KernelOf(const Node* node);

// Refuses unless the kernel can take `inputs` and give `result`.
void RequireFittingScales(const Kernel& kernel, const Values& inputs,
                          const Quantization& result);

// `node`, which has a kernel, on other operands.
Value* Again(const Node& node, Values inputs, ElementType element,
             const Quantization& by, Emitter& emit);

// `version` is the first that has the kernel for those integers.
Value* CallWithScales(NodeSpec spec, int version, const Type& type, Notes notes,
                      Emitter& emit);

Value* Quantized(Value* real, const Quantization& by, ElementType stored,
                 Emitter& emit);
Value* Dequantized(Value* integers, Emitter& emit);
Value* QuantizedConstant(const Tensor& data, const Quantization& by,
                         std::string name, Emitter& emit);

}  // namespace graphir::builtins

#endif  // GRAPHIR_PASSES_COMMON_INTEGER_BUILTINS_H_
