// How the command finds the backend in a module that it has loaded.

#ifndef GRAPHIR_KERNELS_CUDA_BACKEND_ENTRY_H_
#define GRAPHIR_KERNELS_CUDA_BACKEND_ENTRY_H_

#include "graphir/cuda/backend.h"

// OpenCudaBackend, under a name that is not mangled.
extern "C" [[gnu::visibility("default")]] void GraphirOpenCudaBackend(
    absl::StatusOr<std::shared_ptr<const graphir::DeviceBackend>>* backend);

#endif  // GRAPHIR_KERNELS_CUDA_BACKEND_ENTRY_H_
