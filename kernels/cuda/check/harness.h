// What the checks and the benchmark share: tensors on the device whose numbers
// the host knows. A failure throws std::runtime_error.

#ifndef GRAPHIR_KERNELS_CUDA_CHECK_HARNESS_H_
#define GRAPHIR_KERNELS_CUDA_CHECK_HARNESS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/cuda/device.h"

namespace graphir::cuda::check {

using Numbers = std::vector<double>;

inline constexpr DataType kFloats[] = {DataType::kF32, DataType::kF16,
                                       DataType::kBF16};

const char* NameOf(DataType type);
void OrThrow(const Status& status);
double RoundTo(DataType type, double number);

// Uniform between `low` and `high`, and the same in every run.
Numbers Random(int64_t size, double low = -3, double high = 3);

class Tensor {
 public:
  // It starts `offset` elements past an aligned address.
  static Tensor Input(const Device& device, DataType type,
                      const Numbers& numbers, int offset = 0);
  // It starts as NaNs, between margins that must stay as they are.
  static Tensor Output(const Device& device, DataType type, int64_t size,
                       int offset = 0);

  void* data() const { return At(0); }
  void* At(int64_t index) const;
  // What it was given, after rounding.
  const Numbers& numbers() const { return numbers_; }

  // An element may be off by its type's rounding, and by 64 float32 epsilons of
  // its own size plus `scale`, which is the size of the terms that made it.
  void ExpectNear(const Numbers& expected, double scale = 1) const;
  // The same for arithmetic in float64, against the largest element.
  void ExpectClose(const Numbers& expected) const;
  void ExpectEqual(const Numbers& expected) const;

 private:
  Tensor(const Device& device, DataType type, const Numbers& numbers,
         int before, int after);

  void Expect(const Numbers& expected, double relative, double absolute) const;

  const Device* device_;
  DataType type_;
  int before_;
  int after_;
  Numbers numbers_;
  Memory memory_;
};

// Each prints as it goes. `small` keeps to sizes that an emulator can manage.
bool CheckKernels(const Device& device, bool small);
void MeasureBandwidth(const Device& device, bool small);

}  // namespace graphir::cuda::check

#endif  // GRAPHIR_KERNELS_CUDA_CHECK_HARNESS_H_
