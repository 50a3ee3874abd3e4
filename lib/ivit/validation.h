// The arguments that I-ViT's operators refuse. Each function returns the cause,
// or an empty string if there is none.

#ifndef GRAPHIR_LIB_IVIT_VALIDATION_H_
#define GRAPHIR_LIB_IVIT_VALIDATION_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "lib/ivit/arithmetic.h"

namespace graphir::ivit {

// The values of the attribute `gradient`.
inline constexpr std::string_view kStraightThroughName = "straight-through";
inline constexpr std::string_view kExactName = "exact";

inline std::string Spell(double number) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%g", number);
  return text.data();
}

inline std::string BitsFault(int64_t bits) {
  if (bits >= kMinBits && bits <= kMaxBits) return "";
  return "bits must be from " + std::to_string(kMinBits) + " to " +
         std::to_string(kMaxBits) + ", found " + std::to_string(bits);
}

inline std::string GradientFault(const std::string& name) {
  if (name == kStraightThroughName || name == kExactName) return "";
  return "gradient must be 'straight-through' or 'exact', found '" + name + "'";
}

inline std::string WidthFault(int64_t width) {
  if (width <= kMaxWidth) return "";
  return "a row must have at most 2^24 elements, found " +
         std::to_string(width);
}

inline std::string ScaleFault(double scale) {
  if (scale > 0 && std::isfinite(scale)) return "";
  return "scale must be positive and finite, found " + Spell(scale);
}

// For ShiftMax, ShiftGELU and their gradients.
inline std::string ShiftFault(int64_t width, double scale, int64_t bits) {
  for (std::string fault :
       {WidthFault(width), ScaleFault(scale), BitsFault(bits)}) {
    if (!fault.empty()) return fault;
  }
  if (scale >= kMinShiftScale) return "";
  return "scale must be at least 2^-23, found " + Spell(scale);
}

// For ILayerNorm and its gradient.
template <typename T>
std::string NormFault(int64_t width, double scale, const T* gamma,
                      const T* beta) {
  for (std::string fault : {WidthFault(width), ScaleFault(scale)})
    if (!fault.empty()) return fault;
  const ILayerNorm op(scale, width);
  for (int64_t i = 0; i < width; ++i) {
    if (gamma[i] == 0)
      return "gamma must not be zero, as it is in channel " + std::to_string(i);
    if (!std::isfinite(gamma[i]) ||
        !std::isfinite(op.Bias(gamma[i], beta[i]))) {
      return "gamma and beta / gamma must be finite, found gamma " +
             Spell(gamma[i]) + " and beta " + Spell(beta[i]) + " in channel " +
             std::to_string(i);
    }
  }
  return "";
}

}  // namespace graphir::ivit

#endif  // GRAPHIR_LIB_IVIT_VALIDATION_H_
