// A product whose result is part of a wider matrix.

#ifndef GRAPHIR_KERNELS_CUDA_MATMUL_H_
#define GRAPHIR_KERNELS_CUDA_MATMUL_H_

#include "kernels/cuda/kernels.h"

namespace graphir::cuda {

// Points `blas` at `stream`, and forbids it to give up precision.
Status Prepare(Blas blas, Stream stream);

// MatMul on a prepared handle. The rows of c lie `pitch` elements apart.
Status MatMulInto(const MatMulArgs& args, int64_t pitch, Blas blas);

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_MATMUL_H_
