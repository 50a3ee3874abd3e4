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
// leaves each thread's current CUDA device as it finds it. It restores that
// with cudaSetDevice, which initialises the device's primary context, and it
// clears the errors that it returns from cudaGetLastError.
//
// Each node that it computes on the GPU is also computed in float64 on the CPU,
// from the same inputs, and the run fails with DataLoss if they differ by more
// than the node's type explains. Operators that only copy, ShiftMax, ShiftGELU
// and ILayerNorm must be exact. For the others, an element may be off by the
// sum of these four:
//
//   one epsilon of its type, times its magnitude
//   t × (its magnitude + its tensor's median magnitude)
//   16 times as much as the reference moves when its inputs move by e
//   1e-15, or 2⁻²⁴ in float16
//
// Here e is the epsilon of the arithmetic, which is float32, or float64 for
// I-ViT's gradients. t is 64 e, or an eighth of the result's epsilon if that is
// more.
//
// A rewrite or a second model has the tolerance of docs/evaluator.md, with the
// GPU's results in place of the CPU's. On extreme inputs only the two sides are
// compared, and no single node; those runs do not count towards the worst
// errors. A counterexample that only the GPU shows starts with "on the device",
// and is not shrunk.
//
// Attention's scores and weights are float32 in every type, so it does not show
// what a runtime loses by keeping those in 16 bits.
absl::StatusOr<std::shared_ptr<const DeviceBackend>> OpenCudaBackend(
    const CudaOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_CUDA_BACKEND_H_
