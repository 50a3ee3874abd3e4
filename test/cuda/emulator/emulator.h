// Runs CUDA kernels on the host, for tests. The headers in include/ stand in
// for the Toolkit's, so the sources of kernels/cuda compile as they are.
//
// It is stricter than a GPU, and a fault is reported as a GPU would report it:
// by the calls that follow, until Reset. It is for one thread at a time.
//
// It catches missing barriers and races, by running each launch in two thread
// orders. It also catches out-of-bounds, misaligned and uninitialised accesses,
// barriers that some threads skip, invalid launches, kernels that do not stride
// by their grid, wrong cuBLAS arguments and unchecked statuses. It cannot show
// speed, nvcc's faults, the last digits of the GPU's maths library, or a race
// that neither order brings out.

#ifndef GRAPHIR_TEST_CUDA_EMULATOR_EMULATOR_H_
#define GRAPHIR_TEST_CUDA_EMULATOR_EMULATOR_H_

#include <cuda_runtime.h>

#include <cstddef>
#include <functional>
#include <string>

namespace graphir::emulator {

// So few, that kernels must stride by their grid even for small tensors.
inline constexpr int kMaxBlocks = 3;
inline constexpr size_t kMaxSharedBytes = size_t{48} << 10;

// Faults that a test plants.
struct Sabotage {
  // Counts __syncthreads() in the order that they are first reached, from 0.
  int skipped_barrier = -1;
  // Counts the calls to the runtime and cuBLAS, but those that only release.
  int failed_call = -1;
};

// Forgets a fault, and starts counting again.
void Reset(Sabotage sabotage = {});
int NumCalls();
size_t NumAllocations();

// Between the emulator's own files.
namespace internal {

// What a call that has nothing else against it returns.
cudaError_t BeginCall();
bool IsOnDevice(const void* data, size_t bytes);

// Runs `kernel` as each thread of each block, from the first or from the last.
// Returns what the kernel did wrong, if anything.
std::string RunGrid(const cudaLaunchConfig_t& config,
                    const std::function<void()>& kernel, bool backwards);
void SkipBarrier(int index);

}  // namespace internal
}  // namespace graphir::emulator

#endif  // GRAPHIR_TEST_CUDA_EMULATOR_EMULATOR_H_
