// How a format spells int8 kernels at fixed scales, and which it has.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_INTEGER_FORMAT_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_INTEGER_FORMAT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "graphir/ops/quantization.h"
#include "graphir/pass/emitter.h"
#include "passes/approximate/quantize/layer.h"
#include "passes/approximate/quantize/rounding.h"

namespace graphir::approximate {

// What the int8 kernel of a node without weights asks of its scales.
struct IntegerKernel {
  enum class Kind : uint8_t {
    kRescales,
    kSharesScale,  // Its operands and its result have one.
    // It has no kernel, but the one before it clamps through its own scale.
    kClamps,
  };
  Kind kind;
  std::optional<Quantization> fixed_result = {};
};

// Scales are stated for int8, whatever the format stores.
class IntegerFormat {
 public:
  // Q/DQ around float operators, as ONNX Runtime fuses them.
  static std::shared_ptr<const IntegerFormat> Qdq();
  // The quantised builtins of Circle and TFLite. It borrows the target.
  static std::shared_ptr<const IntegerFormat> Builtins(const Target& target);

  virtual ~IntegerFormat() = default;

  virtual std::optional<IntegerKernel> KernelOf(const Node& node) const = 0;
  // Refuses a layer that has no kernel.
  virtual Grid GridFor(const Layer& layer) const = 0;
  virtual bool GivesIntegers(const Layer& layer) const = 0;
  // Whether the nodes after the last layer become integers too.
  virtual bool ShunsFloats() const = 0;
  // The weights as Apply wants them, and the axis of their channels.
  virtual std::pair<Tensor, int64_t> LayOut(const Layer& layer,
                                            const Rounded& rounded) const = 0;

  // These two give operands for Apply.
  virtual Value* Quantize(Emitter& emit, Value* real,
                          const Quantization& by) const = 0;
  virtual Value* Constant(Emitter& emit, const Tensor& steps,
                          const Quantization& by) const = 0;
  // `node` again, giving floats. They lie on the steps of `result`, if there is
  // one. `layer` is the node's, or null.
  virtual Value* Apply(Emitter& emit, const Node& node, const Layer* layer,
                       Values operands,
                       const std::optional<Quantization>& result) const = 0;
};

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_INTEGER_FORMAT_H_
