// Functions of floats that several kernels share.

#ifndef GRAPHIR_KERNELS_CUDA_MATH_CUH_
#define GRAPHIR_KERNELS_CUDA_MATH_CUH_

#include <cuda_runtime.h>
#include <math.h>

namespace graphir::cuda {

inline constexpr float kLog2E = 1.44269504F;

// One instruction each, right to two units in the last place. __expf and
// __fdividef take three more, to keep subnormal numbers.
__device__ __forceinline__ float FastExp2(float x) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return exp2f(x);
#endif
}

__device__ __forceinline__ float FastReciprocal(float x) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

// For a result of type T. One of 16 bits cannot show what the fast forms lose,
// and at 4 bytes an element the precise ones would take longer than the memory.
template <typename T>
__device__ __forceinline__ float ExpFor(float x) {
  return sizeof(T) == 2 ? FastExp2(kLog2E * x) : expf(x);
}

template <typename T>
__device__ __forceinline__ float SigmoidFor(float x) {
  const float sum = 1 + ExpFor<T>(-x);
  return sizeof(T) == 2 ? FastReciprocal(sum) : 1 / sum;
}

// Unlike fmaxf and fminf, these let a NaN win.
__device__ __forceinline__ float Max(float a, float b) {
  return a > b || isnan(a) ? a : b;
}

__device__ __forceinline__ float Min(float a, float b) {
  return a < b || isnan(a) ? a : b;
}

// Where the bounds cross, `high` wins. A NaN stays.
template <typename T>
__device__ __forceinline__ T Clamp(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_MATH_CUH_
