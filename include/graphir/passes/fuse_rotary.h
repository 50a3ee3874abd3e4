// fuse-rotary.

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

Pass FuseRotary();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_H_
