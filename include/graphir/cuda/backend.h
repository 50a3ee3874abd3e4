// Runs operators on an NVIDIA GPU. Link graphir::cuda.
//
//   GRAPHIR_ASSIGN_OR_RETURN(auto device, OpenCudaBackend());
//   GRAPHIR_ASSIGN_OR_RETURN(NamedData outputs,
//                            Evaluate(module, inputs, {.backend = device}));
//   std::cout << device->report().ToText();
//
// CompareOptions and PipelineOptions take it as their `device`.

#ifndef GRAPHIR_CUDA_BACKEND_H_
#define GRAPHIR_CUDA_BACKEND_H_

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "graphir/eval/device.h"

#pragma GCC visibility push(default)
namespace graphir {

struct CudaOptions {
  // Asked before CpuKernels() for each node that the GPU does not compute. A
  // host's own kernels go here.
  std::shared_ptr<const Backend> fallback = {};
  // CUDA's ordinal. The default is the calling thread's current device.
  std::optional<int> device = {};
};

// Fails with Unavailable if there is no driver or no such GPU. The backend
// leaves each thread's current CUDA device as it finds it.
//
// Each node that it computes on the GPU is also computed in float64 on the CPU,
// from the same inputs, and the run fails with DataLoss if they differ by more
// than the node's type explains.
absl::StatusOr<std::shared_ptr<const DeviceBackend>> OpenCudaBackend(
    const CudaOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_CUDA_BACKEND_H_
