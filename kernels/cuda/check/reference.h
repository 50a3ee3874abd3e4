// What the kernels should compute, as plain loops in float64. graphir's own CPU
// kernels need libraries that a GPU machine may lack; the backend's tests hold
// the CUDA kernels to those.

#ifndef GRAPHIR_KERNELS_CUDA_CHECK_REFERENCE_H_
#define GRAPHIR_KERNELS_CUDA_CHECK_REFERENCE_H_

#include "kernels/cuda/check/harness.h"

namespace graphir::cuda::check::reference {

double Unary(UnaryOp op, double x);
double Gelu(GeluForm form, double alpha, double x);
// The shapes have equal ranks.
Numbers Binary(const BinaryArgs& args, const Numbers& a, const Numbers& b);

struct Normalized {
  Numbers y = {};
  Numbers means = {};
  Numbers inverse_deviations = {};
};
// Here and below, an empty tensor stands for one that is omitted.
Normalized Normalize(bool centers, double epsilon, const Numbers& x,
                     const Numbers& gamma, const Numbers& beta);
Numbers Softmax(Rows rows, const Numbers& x);
Numbers Reduce(ReduceOp op, Rows rows, const Numbers& x);
Numbers MatMul(const MatMulArgs& args, const Numbers& a, const Numbers& b,
               Numbers c);

struct GruTensors {
  Numbers x;
  Numbers w;
  Numbers r;
  Numbers bias;
  std::vector<int32_t> lengths;
  Numbers state;  // The initial one, and then the last.
  Numbers y = {};
};
void Gru(const GruArgs& args, GruTensors& tensors);

}  // namespace graphir::cuda::check::reference

#endif  // GRAPHIR_KERNELS_CUDA_CHECK_REFERENCE_H_
