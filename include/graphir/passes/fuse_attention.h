// fuse-attention: turns softmax(scale · Q·Kᵀ + masks) · V into one operator.
// docs/attention.md has the forms and the limits.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Asks the target for Attention. The Reshapes and Transposes round a site go
// with it, and so do those round an Attention that the model has already. It
// finds the most after Simplify, which folds computed scales and shapes.
Pass FuseAttention();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_H_
