// fuse-prelu: the formulas of a ReLU with a learnt slope become PRelu.

#ifndef GRAPHIR_PASSES_FUSE_PRELU_H_
#define GRAPHIR_PASSES_FUSE_PRELU_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// For f32 and f16. It reads Relu(x) + slope * Min(x, 0), and the spellings with
// Relu(-x), x - Abs(x) and Where. The slope must be a constant that does not
// broadcast x.
Pass FusePRelu();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_PRELU_H_
