// The kernel behind every operator that computes each element by itself. An Op
// says what one pack of the result needs, and what to make of it:
//
//   struct Op {
//     bool IsAligned() const;  // Whether each operand starts on 16 bytes.
//     __device__ Operands Fetch(int64_t row, auto slot) const;
//     __device__ Pack Compute(Operands operands) const;
//   };

#ifndef GRAPHIR_KERNELS_CUDA_MAP_CUH_
#define GRAPHIR_KERNELS_CUDA_MAP_CUH_

#include "kernels/cuda/pack.cuh"

namespace graphir::cuda {

inline constexpr int kMapThreads = 256;
// With one, too few loads are in flight while half the warps compute.
inline constexpr int kMapPacksPerThread = 2;
inline constexpr int kMapPacksPerBlock = kMapThreads * kMapPacksPerThread;

// The result, cut into packs that do not cross from row to row.
template <typename T>
struct Tiling {
  T* data;
  int64_t width;
  int64_t pitch;
  int64_t packs_per_row;
  int64_t packs;
};

// Left to itself (0), ptxas saves registers so that more blocks fit, which pays
// for floats. In float64 it would spill.
template <typename T, typename AnySlot, typename Op>
__global__ void __launch_bounds__(kMapThreads, sizeof(T) == 8 ? 1 : 0)
    MapKernel(Tiling<T> y, const __grid_constant__ Op op) {
  for (int64_t base = int64_t{blockIdx.x} * kMapPacksPerBlock + threadIdx.x;
       base < y.packs; base += int64_t{gridDim.x} * kMapPacksPerBlock) {
    Array<T*, kMapPacksPerThread> rows{};
    Array<AnySlot, kMapPacksPerThread> slots;
    Array<decltype(op.Fetch(0, slots[0])), kMapPacksPerThread> operands{};
#pragma unroll
    for (int i = 0; i < kMapPacksPerThread; ++i) {
      const int64_t pack = base + int64_t{i} * kMapThreads;
      if (pack >= y.packs) continue;
      const int64_t row = pack < y.packs_per_row ? 0 : pack / y.packs_per_row;
      rows[i] = y.data + row * y.pitch;
      slots[i] = AnySlot::Of(rows[i], pack - row * y.packs_per_row, y.width);
      if (!slots[i].empty()) operands[i] = op.Fetch(row, slots[i]);
    }
#pragma unroll
    for (int i = 0; i < kMapPacksPerThread; ++i) {
      if (!slots[i].empty()) slots[i].Store(rows[i], op.Compute(operands[i]));
    }
  }
}

// The rows of y lie `pitch` elements apart.
template <typename T, typename Op>
Status Map(const Op& op, Rows rows, T* y, int64_t pitch, Stream stream) {
  GRAPHIR_CUDA_TRY(CheckSizes({rows.count, rows.width}));
  if (rows.size() == 0) return {};
  const int64_t per_row = PacksPerRow(y, rows, pitch);
  const Tiling<T> tiling{y, rows.width, pitch, per_row, rows.count * per_row};
  const Grid grid{DivideUp(tiling.packs, kMapPacksPerBlock), kMapThreads};
  const bool aligned =
      op.IsAligned() && AreAligned(y) && pitch % kPackSize<T> == 0;
  return WithSlot<T>(aligned, rows.width, [&]<typename AnySlot>(AnySlot) {
    return Launch(MapKernel<T, AnySlot, Op>, grid, stream, tiling, op);
  });
}

// `function` of each lane of the values.
template <typename T, typename Function, typename... Operands>
__device__ __forceinline__ Pack Lanewise(Function function,
                                         const Operands&... values) {
  Values<T> result;
#pragma unroll
  for (int i = 0; i < kPackSize<T>; ++i) result[i] = function(values[i]...);
  return Narrow<T>(result);
}

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_MAP_CUH_
