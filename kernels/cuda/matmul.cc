#include "kernels/cuda/matmul.h"

#include <cublas_v2.h>

#include "kernels/cuda/errors.h"

namespace graphir::cuda {
namespace {

cudaDataType ToCuda(DataType type) {
  return type == DataType::kF16    ? CUDA_R_16F
         : type == DataType::kBF16 ? CUDA_R_16BF
                                   : CUDA_R_32F;
}

cublasOperation_t OperationOf(const Matrices& matrices) {
  return matrices.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

Status CallGemm(const MatMulArgs& args, int64_t pitch, Blas blas) {
  const auto& [type, result_type, batch, m, n, k, alpha, beta, a, b, c] = args;
  // Being pedantic rules out TF32, whatever the environment asks for.
  const cublasComputeType_t compute =
      type == DataType::kF32 ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
  // No stride may be 0, even one that is never used.
  const int64_t a_stride = batch == 1 ? m * k : a.stride;
  const int64_t b_stride = batch == 1 ? k * n : b.stride;
  // cuBLAS is column-major and sees each matrix transposed, so it is asked for
  // cᵀ = bᵀ · aᵀ.
  GRAPHIR_CUBLAS_CALL(cublasGemmStridedBatchedEx_64, blas, OperationOf(b),
                      OperationOf(a), n, m, k, &alpha, b.data, ToCuda(type),
                      b.transposed ? k : n, b_stride, a.data, ToCuda(type),
                      a.transposed ? m : k, a_stride, &beta, c,
                      ToCuda(result_type), pitch, m * pitch, batch, compute,
                      CUBLAS_GEMM_DEFAULT);
  return {};
}

}  // namespace

Status Prepare(Blas blas, Stream stream) {
  GRAPHIR_CUBLAS_CALL(cublasSetStream, blas, stream);
  GRAPHIR_CUBLAS_CALL(cublasSetPointerMode, blas, CUBLAS_POINTER_MODE_HOST);
  // Otherwise a product that is split along k adds its parts in 16 bits.
  GRAPHIR_CUBLAS_CALL(cublasSetMathMode, blas,
                      CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return {};
}

Status MatMulInto(const MatMulArgs& args, int64_t pitch, Blas blas) {
  const auto& [type, result_type, batch, m, n, k, alpha, beta, a, b, c] = args;
  if (type == DataType::kF64) return Status("MatMul does not take float64");
  if (result_type != type && result_type != DataType::kF32)
    return Status("MatMul's result must be float32 or of its operands' type");
  GRAPHIR_CUDA_TRY(CheckSizes({batch, m, n}));
  GRAPHIR_CUDA_TRY(CheckSizes({k}, 1));
  if (batch * m * n == 0) return {};
  if (batch == 1 || (a.stride != 0 && b.stride != 0))
    return CallGemm(args, pitch, blas);
  // cuBLAS's manual forbids the stride of 0 that would share an operand.
  MatMulArgs one = args;
  one.batch = 1;
  if (b.stride == 0 && !a.transposed && a.stride == m * k) {
    one.m = batch * m;
    return CallGemm(one, pitch, blas);
  }
  for (int64_t i = 0; i < batch; ++i) {
    one.a.data = Advanced(a.data, type, i * a.stride);
    one.b.data = Advanced(b.data, type, i * b.stride);
    one.c = Advanced(c, result_type, i * m * pitch);
    GRAPHIR_CUDA_TRY(CallGemm(one, pitch, blas));
  }
  return {};
}

Status MatMul(const MatMulArgs& args, Blas blas, Stream stream) {
  GRAPHIR_CUDA_TRY(Prepare(blas, stream));
  return MatMulInto(args, args.n, blas);
}

}  // namespace graphir::cuda
