// The kernel that reads an image at given coordinates.

#ifndef GRAPHIR_LIB_EVAL_CPU_GRID_SAMPLE_H_
#define GRAPHIR_LIB_EVAL_CPU_GRID_SAMPLE_H_

#include "lib/eval/cpu/args.h"

namespace graphir::cpu {

void GridSample(Args& args);

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_GRID_SAMPLE_H_
