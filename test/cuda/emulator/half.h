// Both of CUDA's 16-bit floats.

#ifndef GRAPHIR_TEST_CUDA_EMULATOR_HALF_H_
#define GRAPHIR_TEST_CUDA_EMULATOR_HALF_H_

#include <cstdint>

#include "lib/ir/half.h"

namespace graphir::emulator {

// It has no arithmetic, so a kernel that computed in 16 bits would not compile.
template <typename Format>
class Half {
 public:
  Half() = default;
  explicit Half(float number) : bits_(Format::Encode(number)) {}
  explicit operator float() const { return Format::Decode(bits_); }

 private:
  uint16_t bits_;
};

template <typename Format>
struct HalfPair {
  HalfPair(float low, float high) : x(low), y(high) {}

  Half<Format> x;
  Half<Format> y;
};

}  // namespace graphir::emulator

#endif  // GRAPHIR_TEST_CUDA_EMULATOR_HALF_H_
