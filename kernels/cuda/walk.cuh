// Reads the operands of a Walk by the pack.

#ifndef GRAPHIR_KERNELS_CUDA_WALK_CUH_
#define GRAPHIR_KERNELS_CUDA_WALK_CUH_

#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/walk.h"

namespace graphir::cuda {

// Whether each row of that operand starts on 16 bytes, if it is read in packs.
template <typename T>
bool IsAlignedIn(const Walk& walk, int operand, const T* data) {
  if (walk.strides[operand][0] != 1) return true;
  for (int axis = 1; axis < walk.rank; ++axis) {
    if (walk.strides[operand][axis] % kPackSize<T> != 0) return false;
  }
  return AreAligned(data);
}

// Where each operand has its elements for `row` of the result.
template <int kOperands>
__device__ __forceinline__ Array<int64_t, kOperands> OffsetsOf(const Walk& walk,
                                                               int64_t row) {
  Array<int64_t, kOperands> offsets{};
#pragma unroll 1
  for (int axis = 1; axis < walk.rank; ++axis) {
    const int64_t rest = axis + 1 < walk.rank ? row / walk.dims[axis] : 0;
    const int64_t index = row - rest * walk.dims[axis];
#pragma unroll
    for (int i = 0; i < kOperands; ++i)
      offsets[i] += index * walk.strides[i][axis];
    row = rest;
  }
  return offsets;
}

// `stride` is 0 or 1.
template <typename T>
__device__ __forceinline__ Pack LoadBroadcast(const T* row, int64_t stride,
                                              auto slot) {
  return stride != 0 ? slot.Load(row) : PackOf<T>([&](int) { return *row; });
}

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_WALK_CUH_
