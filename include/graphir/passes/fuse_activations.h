// fuse-activations: in Circle and TFLite, a RELU, RELU6 or RELU_N1_TO_1 becomes
// an option of the operator before it.

#ifndef GRAPHIR_PASSES_FUSE_ACTIVATIONS_H_
#define GRAPHIR_PASSES_FUSE_ACTIVATIONS_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// For float32 layers, pools and arithmetic, even across a reshape.
Pass FuseActivations();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_ACTIVATIONS_H_
