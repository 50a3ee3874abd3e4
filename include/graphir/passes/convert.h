// Conversion between ONNX and Circle or TFLite, as passes.
//
//   Pipeline pipeline({.target = TfliteTarget()});
//   pipeline.Add(ConversionFor(module, pipeline.options().target));
//
// To Circle or TFLite, the passes inline functions, fuse GELUs and GRUs,
// simplify, and decompose what the target lacks. They then move convolutions,
// pools and resizes to NHWC, write builtins, and fold biases and activations
// into them. Inlining, unrolling and reading back the items of a long sequence
// only copy or reconnect nodes, so only Check::kModel tests those.
// - With a dynamic batch, sizes that the model reads are computed with SHAPE.
//   An If or a Loop that stays, scatters, and a Resize to computed sizes need
//   static shapes. A loop with a large, known trip count becomes a WHILE only
//   if its shapes are fixed.
// - An LSTM is unrolled if it has peepholes, lengths, a clip, `layout` or other
//   activations.
// - A Resize that keeps its shape copies its input, as in ONNX Runtime.
// - Erf outside a GELU becomes a polynomial and TANH, accurate to float32's
//   precision. Tan is as accurate as the runtime's SIN and COS. ReduceL2 and
//   LpNormalization do not overflow on the way.
// - A padded MaxPool after a Relu gets a PAD in place of a PADV2.
// - Inner uint8 activations become int8. Integer inputs and outputs keep their
//   types, and get their scales.
//
// To ONNX, the passes also fuse GRUs and LSTMs, and cancel the Transposes
// between layers. Some remain at operators that depend on the layout, such as
// MatMul, and at the edge of a loop's body.
// - Where sizes may vary, an output declares only those that inference
//   confirms. An input or output whose name is missing or taken gets a new one.
// - UNIDIRECTIONAL_SEQUENCE_LSTM becomes a Loop if it has a clip of its cell,
//   which Keras sets by default, or peepholes, a projection, coupled gates,
//   normalisation, another activation or integers.
// - A type for which ONNX Runtime has no kernel is computed in a wider one.
// - Two cases are defined that LiteRT leaves undefined. A negative index counts
//   from the end, and arithmetic on 8- or 16-bit integers without a scale is
//   plain integer arithmetic.

#ifndef GRAPHIR_PASSES_CONVERT_H_
#define GRAPHIR_PASSES_CONVERT_H_

#include <vector>

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// The passes that bring `module` to the format of `target`, which must be the
// pipeline's, and down to its `max_opset`; none if it needs neither. Inputs and
// outputs keep their names, order, types and layout. If anything cannot be
// converted, the pipeline ends with an error that lists every obstacle, and the
// module must not be saved. The passes keep no reference to either argument,
// and their names and number may change between releases.
std::vector<Pass> ConversionFor(const Module& module, const Target& target);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_CONVERT_H_
