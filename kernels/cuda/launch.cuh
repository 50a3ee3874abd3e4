// Starts kernels. It uses the runtime's function and not <<<...>>>, which gives
// no status and which a host compiler cannot read.

#ifndef GRAPHIR_KERNELS_CUDA_LAUNCH_CUH_
#define GRAPHIR_KERNELS_CUDA_LAUNCH_CUH_

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/errors.h"
#include "kernels/cuda/kernels.h"

namespace graphir::cuda {

__host__ __device__ constexpr int64_t DivideUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

struct Grid {
  int64_t blocks;
  dim3 threads;
  size_t shared_bytes = 0;
};

// The device may allow fewer blocks than `grid` asks for, so a kernel must
// stride by the size of its grid.
template <typename... Parameters, typename... Arguments>
Status Launch(void (*kernel)(Parameters...), Grid grid, Stream stream,
              const Arguments&... arguments) {
  if (grid.blocks == 0) return {};
  int device = 0;
  int most_blocks = 0;
  GRAPHIR_CUDA_CALL(cudaGetDevice, &device);
  GRAPHIR_CUDA_CALL(cudaDeviceGetAttribute, &most_blocks,
                    cudaDevAttrMaxGridDimX, device);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(grid.blocks < most_blocks ? grid.blocks : most_blocks);
  config.blockDim = grid.threads;
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream;
  GRAPHIR_CUDA_CALL(cudaLaunchKernelEx, &config, kernel, arguments...);
  return {};
}

inline constexpr int kEachThreads = 128;

template <typename Task>
__global__ void __launch_bounds__(kEachThreads)
    EachKernel(int64_t count, const __grid_constant__ Task task) {
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * blockDim.x) {
    task(i);
  }
}

// Runs `task(i)` for each i below `count`, on a thread each.
template <typename Task>
Status LaunchEach(int64_t count, const Task& task, Stream stream) {
  return Launch(EachKernel<Task>, {DivideUp(count, kEachThreads), kEachThreads},
                stream, count, task);
}

// Calls `visit` with a value of the type that `type` names.
template <typename Visit>
Status WithFloat(DataType type, Visit visit) {
  if (type == DataType::kF32) return visit(float{});
  if (type == DataType::kF16) return visit(__half{});
  if (type == DataType::kBF16) return visit(__nv_bfloat16{});
  return Status("expected float32, float16 or bfloat16");
}

// The same with an integer of that size, for kernels that only copy.
template <typename Visit>
Status WithWord(DataType type, Visit visit) {
  if (SizeOf(type) == 2) return visit(uint16_t{});
  return SizeOf(type) == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_LAUNCH_CUH_
