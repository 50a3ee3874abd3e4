// Keeps infinities on their way to an operator that tests for them.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INFINITIES_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INFINITIES_H_

#include "graphir/pass/pass.h"

namespace graphir::to_circle {

// LiteRT's own ADD, SUB, MUL and DIV turn an infinite result into the largest
// float, which IsInf, IsNaN and a comparison with infinity would notice. So the
// arithmetic that leads to one of those is spelt with reductions and Pow, whose
// kernels do not. No pass that simplifies may follow.
Pass KeepInfinities();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INFINITIES_H_
