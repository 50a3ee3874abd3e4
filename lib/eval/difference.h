// How far apart two results are.

#ifndef GRAPHIR_LIB_EVAL_DIFFERENCE_H_
#define GRAPHIR_LIB_EVAL_DIFFERENCE_H_

#include <span>
#include <string>
#include <vector>

#include "graphir/eval/datum.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

struct Difference {
  double worst = 0;           // Absolute, over all elements.
  std::string mismatch = {};  // Empty if they agree.
  bool has_number = false;    // Whether the first holds anything but NaN.

  void Merge(Difference other);
};

// Integers must be equal. A float may be off by `tolerance` times the sum of
// its own size and its tensor's typical size, plus its entry in `slack`, if
// any. The elements of a tensor that `exempt` marks are passed over.
Difference Differ(const Datum& a, const Datum& b, double tolerance,
                  std::span<const double> slack = {},
                  const std::vector<bool>& exempt = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_DIFFERENCE_H_
