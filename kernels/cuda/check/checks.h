// Each check holds a kernel to the CPU reference in one case, and throws
// std::runtime_error if they differ.

#ifndef GRAPHIR_KERNELS_CUDA_CHECK_CHECKS_H_
#define GRAPHIR_KERNELS_CUDA_CHECK_CHECKS_H_

#include <exception>
#include <vector>

#include "kernels/cuda/check/harness.h"

namespace graphir::cuda::check {

// One combination of type, shape and alignment.
struct Case {
  // Inputs and outputs are off by different amounts, if they are off at all.
  Tensor Input(const Numbers& numbers) const {
    return Tensor::Input(device, type, numbers, offset);
  }
  Tensor Output(int64_t size) const {
    return Tensor::Output(device, type, size, 3 * offset);
  }
  // Indices, lengths or flags. They last as long as `memory`.
  template <typename T>
  const T* Upload(const std::vector<T>& numbers, Memory& memory) const {
    const size_t bytes = numbers.size() * sizeof(T);
    OrThrow(device.Upload(Allocate(bytes, memory), numbers.data(), bytes));
    return static_cast<const T*>(memory.get());
  }
  void* Allocate(size_t bytes, Memory& memory) const {
    OrThrow(device.Allocate(bytes, memory));
    return memory.get();
  }
  Stream stream() const { return device.stream(); }

  const Device& device;
  DataType type;
  Rows rows;
  int offset;
};

// Ends a case that the device has too little memory for.
struct Skipped : std::exception {};

// A matrix whose last row, if it has several, is hard: it has a NaN. The row
// before that is constant, and the one before that lies far from zero.
Numbers HardRows(Rows rows);

// `x` with zero, NaN, the infinities and other extremes in front, if it is
// long.
Numbers WithSpecials(Numbers x);

void CheckUnary(const Case& c);
void CheckCast(const Case& c);
void CheckBinary(const Case& c);
void CheckGelu(const Case& c);

void CheckConcat(const Case& c);
void CheckRearrange(const Case& c);
void CheckGather(const Case& c);
void CheckWhere(const Case& c);

void CheckLayerNorm(const Case& c);
void CheckRmsNorm(const Case& c);
void CheckSkipNorms(const Case& c);
void CheckGroupNorm(const Case& c);
void CheckSoftmax(const Case& c);
void CheckReduce(const Case& c);
void CheckFarEnd(const Case& c);

void CheckMatMul(const Case& c);
void CheckConv(const Case& c);
void CheckGru(const Case& c);
void CheckLstm(const Case& c);

void CheckAttention(const Case& c);
void CheckRotary(const Case& c);

// Each of these checks both gradients too.
void CheckShiftMax(const Case& c);
void CheckShiftGelu(const Case& c);
void CheckILayerNorm(const Case& c);

}  // namespace graphir::cuda::check

#endif  // GRAPHIR_KERNELS_CUDA_CHECK_CHECKS_H_
