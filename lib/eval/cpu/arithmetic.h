// Arithmetic on one pair of elements, as ONNX means it.

#ifndef GRAPHIR_LIB_EVAL_CPU_ARITHMETIC_H_
#define GRAPHIR_LIB_EVAL_CPU_ARITHMETIC_H_

#include <cmath>
#include <functional>
#include <type_traits>

#include "lib/eval/cpu/array.h"

namespace graphir::cpu {

template <typename Operator>
inline constexpr auto kWrapped = []<typename T>(T a, T b) {
  return static_cast<T>(
      Operator()(static_cast<Wrapping<T>>(a), static_cast<Wrapping<T>>(b)));
};
inline constexpr auto kAdd = kWrapped<std::plus<>>;
inline constexpr auto kMultiply = kWrapped<std::multiplies<>>;

// Integers round towards zero.
inline constexpr auto kDivide = []<typename T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    Require(b != 0, "it divides an integer by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return kMultiply(a, b);
  }
  return a / b;
};

// A NaN wins.
inline constexpr auto kMax = [](auto a, auto b) {
  return a > b || std::isnan(a) ? a : b;
};
inline constexpr auto kMin = [](auto a, auto b) {
  return a < b || std::isnan(a) ? a : b;
};

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_ARITHMETIC_H_
