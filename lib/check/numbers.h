// What the check needs to know of numbers: random ones, and each type's range.

#ifndef GRAPHIR_LIB_CHECK_NUMBERS_H_
#define GRAPHIR_LIB_CHECK_NUMBERS_H_

#include <cmath>
#include <cstdint>
#include <limits>

#include "graphir/ir/element_type.h"

namespace graphir::check {

// SplitMix64. Unlike the standard distributions it is the same on every
// machine, and it is cheap enough to seed anew for each element.
class Random {
 public:
  explicit Random(uint64_t seed, uint64_t stream = 0) : state_(seed) {
    state_ = Bits() ^ stream;
  }

  uint64_t Bits() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  int64_t Below(uint64_t count) { return static_cast<int64_t>(Bits() % count); }
  // In [-1, 1).
  double Signed() { return static_cast<double>(Bits() >> 11) * 0x1p-52 - 1; }
  double Sign() { return Bits() % 2 == 0 ? 1 : -1; }

 private:
  uint64_t state_;
};

// These two require IsFloat(element).
inline double LargestFinite(ElementType element) {
  if (element == ElementType::kF64) return std::numeric_limits<double>::max();
  return std::ldexp(2 - Epsilon(element),
                    element == ElementType::kF16 ? 15 : 127);
}
inline double SmallestNormal(ElementType element) {
  if (element == ElementType::kF64) return std::numeric_limits<double>::min();
  return element == ElementType::kF16 ? 0x1p-14 : 0x1p-126;
}

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_NUMBERS_H_
