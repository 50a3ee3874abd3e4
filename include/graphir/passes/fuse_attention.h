// fuse-attention.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

Pass FuseAttention();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_H_
