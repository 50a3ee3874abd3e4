// Conversion between ONNX and Circle or TFLite, as passes.
//
//   Pipeline pipeline({.target = TfliteTarget()});
//   pipeline.Add(ConversionFor(module, pipeline.options().target));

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
