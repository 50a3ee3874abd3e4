// Stands in for CUDA's bfloat16.

#ifndef GRAPHIR_TEST_CUDA_EMULATOR_INCLUDE_CUDA_BF16_H_
#define GRAPHIR_TEST_CUDA_EMULATOR_INCLUDE_CUDA_BF16_H_

#include "test/cuda/emulator/half.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
using __nv_bfloat16 = graphir::emulator::Half<graphir::BF16Format>;
using __floats2bfloat162_rn = graphir::emulator::HalfPair<graphir::BF16Format>;
// NOLINTEND(bugprone-reserved-identifier)

#endif  // GRAPHIR_TEST_CUDA_EMULATOR_INCLUDE_CUDA_BF16_H_
