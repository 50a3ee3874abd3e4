// Conversions for the two 16-bit floats, which C++20 does not have.

#ifndef GRAPHIR_LIB_IR_HALF_H_
#define GRAPHIR_LIB_IR_HALF_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace graphir {

template <int kFractionBits>
struct Float16Format {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = 0x8000 - kOne;

  static double Decode(uint16_t bits) {
    const int magnitude = bits & 0x7fff;
    const int exponent = magnitude >> kFractionBits;
    const int fraction = magnitude & (kOne - 1);
    double value = std::numeric_limits<double>::quiet_NaN();
    if (magnitude == kInfinity) {
      value = std::numeric_limits<double>::infinity();
    } else if (magnitude < kInfinity) {
      value = (exponent == 0 ? fraction : fraction + kOne) *
              PowerOfTwo(std::max(exponent, 1) - kBias - kFractionBits);
    }
    return (bits & 0x8000) != 0 ? -value : value;
  }

  // Rounds once, from the double: going through float would round twice.
  static uint16_t Encode(double value) {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | kInfinity | kOne >> 1;
    const double magnitude = std::abs(value);
    const int exponent = std::max(
        static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023,
        1 - kBias);
    if (exponent > kBias) return sign | kInfinity;
    const auto units = static_cast<int>(
        std::nearbyint(magnitude * PowerOfTwo(kFractionBits - exponent)));
    // Adding lets a fraction that rounded up carry into the exponent.
    return sign | (((exponent + kBias - 1) << kFractionBits) + units);
  }

 private:
  static double PowerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }
};

using F16Format = Float16Format<10>;
using BF16Format = Float16Format<7>;

}  // namespace graphir

#endif  // GRAPHIR_LIB_IR_HALF_H_
