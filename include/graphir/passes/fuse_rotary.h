// fuse-rotary: turns a rotary position embedding, half-split or interleaved,
// into one operator. docs/rotary.md lists the spellings that it reads.

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Run it after Simplify, which makes equal values one.
Pass FuseRotary();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_H_
