// Which elements Slice and Split take, for the CPU's kernels and a device's.

#ifndef GRAPHIR_LIB_EVAL_CPU_SHAPE_H_
#define GRAPHIR_LIB_EVAL_CPU_SHAPE_H_

#include <cstdint>

#include "lib/eval/cpu/args.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::cpu {

// The arguments of Strided.
struct StridedPart {
  Ints dims;
  Ints strides;
  int64_t offset = 0;
};
StridedPart SliceOf(const Args& args);

// One for each output, along an axis of `size`.
Ints SplitSizes(const Args& args, int64_t size);

}  // namespace graphir::cpu
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_CPU_SHAPE_H_
