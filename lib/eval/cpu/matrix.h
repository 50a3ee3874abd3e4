// Matrix products. Floats go to the BLAS.

#ifndef GRAPHIR_LIB_EVAL_CPU_MATRIX_H_
#define GRAPHIR_LIB_EVAL_CPU_MATRIX_H_

#include <cstdint>

#include "lib/eval/cpu/array.h"

namespace graphir::cpu {

// c[m, n] = a[m, k] b[k, n], all row-major and dense. A transposed operand is
// stored as [k, m] or [n, k]. T is one of the four types that kernels compute
// in.
template <typename T>
void Multiply(const T* a, const T* b, T* c, int64_t m, int64_t n, int64_t k,
              bool transpose_a = false, bool transpose_b = false);

// As ONNX's MatMul, with its checks.
Tensor MatMul(const Tensor& a, const Tensor& b);

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_MATRIX_H_
