// What the kernels should compute, as plain loops in float64. graphir's own CPU
// kernels need libraries that a GPU machine may lack; the backend's tests hold
// the CUDA kernels to those.

#ifndef GRAPHIR_KERNELS_CUDA_CHECK_REFERENCE_H_
#define GRAPHIR_KERNELS_CUDA_CHECK_REFERENCE_H_

#include "kernels/cuda/check/harness.h"

namespace graphir::cuda::check::reference {

// An empty tensor stands for one that is omitted, and so for zeros.
inline double At(const Numbers& optional, int64_t index) {
  return optional.empty() ? 0 : optional[index];
}
double Dot(const double* a, const double* b, int64_t size);
double Sigmoid(double x);

double Unary(UnaryFunction function, double x);
double Gelu(GeluForm form, double alpha, double x);
// The shapes have equal ranks.
Numbers Binary(const BinaryArgs& args, const Numbers& a, const Numbers& b);

struct Normalized {
  Numbers y = {};
  Numbers means = {};
  Numbers inverse_deviations = {};
};
Normalized Normalize(bool centers, double epsilon, const Numbers& x,
                     const Numbers& gamma, const Numbers& beta);
Numbers Softmax(Rows rows, const Numbers& x);
Numbers Reduce(ReduceOp op, Rows rows, const Numbers& x);
Numbers MatMul(const MatMulArgs& args, const Numbers& a, const Numbers& b,
               Numbers c);

Numbers Conv(const ConvArgs& args, const Numbers& x, const Numbers& w,
             const Numbers& bias);

// The masks and the positions in these two's `args` are on the host.
Numbers Attention(const AttentionArgs& args, const Numbers& q, const Numbers& k,
                  const Numbers& v);
Numbers Rotary(const RotaryArgs& args, const Numbers& x, const Numbers& cos,
               const Numbers& sin);

struct RecurrentTensors {
  Numbers x;
  Numbers w;
  Numbers r;
  Numbers bias;
  Numbers peepholes;
  std::vector<int32_t> lengths;
  // The initial ones, and then the last.
  Numbers state;
  Numbers memory;
  Numbers y = {};
};
void Gru(const RecurrentArgs& args, RecurrentTensors& tensors);
void Lstm(const RecurrentArgs& args, RecurrentTensors& tensors);

}  // namespace graphir::cuda::check::reference

#endif  // GRAPHIR_KERNELS_CUDA_CHECK_REFERENCE_H_
