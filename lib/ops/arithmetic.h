// The operators of ArithmeticView, which are also those of a pattern's sums and
// products.

#ifndef GRAPHIR_LIB_OPS_ARITHMETIC_H_
#define GRAPHIR_LIB_OPS_ARITHMETIC_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "graphir/ops/standard.h"

namespace graphir {

inline auto ArithmeticOps() {
  return std::array{ops::kMul, ops::kAdd, ops::kDiv,       ops::kSub,
                    ops::kPow, ops::kNeg, ops::kReciprocal};
}

// How many operands `op` takes, or 0 if it is not one of those.
inline size_t ArithmeticArity(Op op) {
  if (op == ops::kNeg || op == ops::kReciprocal) return 1;
  return std::ranges::count(ArithmeticOps(), op) > 0 ? 2 : 0;
}

// An operator with one operand ignores `b`.
inline double ComputeArithmetic(Op op, double a, double b) {
  if (op == ops::kAdd) return a + b;
  if (op == ops::kSub) return a - b;
  if (op == ops::kMul) return a * b;
  if (op == ops::kDiv) return a / b;
  if (op == ops::kPow) return std::pow(a, b);
  return op == ops::kNeg ? -a : 1 / a;
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_ARITHMETIC_H_
