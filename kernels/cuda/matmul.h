// Products of matrices that are parts of larger tensors.

#ifndef GRAPHIR_KERNELS_CUDA_MATMUL_H_
#define GRAPHIR_KERNELS_CUDA_MATMUL_H_

#include "kernels/cuda/kernels.h"

namespace graphir::cuda {

// The element at `index` of a tensor of `type`.
inline const void* Advanced(const void* data, DataType type, int64_t index) {
  return static_cast<const char*>(data) + index * SizeOf(type);
}
inline void* Advanced(void* data, DataType type, int64_t index) {
  return static_cast<char*>(data) + index * SizeOf(type);
}

// Points `blas` at `stream`, and forbids it to give up precision.
Status Prepare(Blas blas, Stream stream);

// MatMul on a prepared handle. The rows of c lie `pitch` elements apart.
Status MatMulInto(const MatMulArgs& args, int64_t pitch, Blas blas);

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_MATMUL_H_
