// How far apart two results are.

#ifndef GRAPHIR_LIB_EVAL_DIFFERENCE_H_
#define GRAPHIR_LIB_EVAL_DIFFERENCE_H_

#include <span>
#include <string>

#include "graphir/eval/datum.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

struct Difference {
  double worst = 0;           // Absolute, over all elements.
  std::string mismatch = {};  // Empty if they agree.

  void Merge(Difference other);
};

// The median magnitude of a float tensor's elements, by which those near zero
// are judged. It leaves out zeros, and numbers as large as a mask's fill.
double TypicalMagnitude(const Tensor& tensor);

// Integers must be equal. A float may be off by `tolerance` times the sum of
// its own magnitude and the typical one, plus its entry in `slack`, if any.
Difference Differ(const Datum& a, const Datum& b, double tolerance,
                  std::span<const double> slack = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_DIFFERENCE_H_
