// Stands in for CUDA's float16.

#ifndef GRAPHIR_TEST_CUDA_EMULATOR_INCLUDE_CUDA_FP16_H_
#define GRAPHIR_TEST_CUDA_EMULATOR_INCLUDE_CUDA_FP16_H_

#include "test/cuda/emulator/half.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
using __half = graphir::emulator::Half<graphir::F16Format>;
using __floats2half2_rn = graphir::emulator::HalfPair<graphir::F16Format>;
// NOLINTEND(bugprone-reserved-identifier)

#endif  // GRAPHIR_TEST_CUDA_EMULATOR_INCLUDE_CUDA_FP16_H_
