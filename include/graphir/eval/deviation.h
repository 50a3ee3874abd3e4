// How far an approximation is from the exact result.
//
//   Deviation deviation;
//   deviation.Add(exact, approximate);
//   if (deviation.relative() > 0.1) ...

#ifndef GRAPHIR_EVAL_DEVIATION_H_
#define GRAPHIR_EVAL_DEVIATION_H_

#include <cstdint>

#pragma GCC visibility push(default)
namespace graphir {

class Datum;

// Over all elements that were added. Equal infinities agree, and so do two
// NaNs. Any other difference that has no size, as of shapes, is infinite.
class Deviation {
 public:
  void Add(const Datum& exact, const Datum& approximate);

  // The numbers that were compared. A difference that has no size counts as
  // one.
  int64_t count() const { return count_; }
  // The largest absolute error.
  double max() const { return max_; }
  // The root of the mean squared error.
  double rms() const;
  // The L2 norm of the errors, divided by that of the exact values.
  double relative() const;
  // max(), divided by the largest magnitude among the exact values.
  double relative_max() const;
  // Of the angle between the two as vectors. It is 1 if they agree, 0 if just
  // one is all zeros, and -1 if a difference is infinite.
  double cosine() const;

 private:
  void AddElement(double exact, double approximate);

  int64_t count_ = 0;
  double max_ = 0;
  double error_squares_ = 0;
  double exact_squares_ = 0;
  double approximate_squares_ = 0;
  double products_ = 0;
  double largest_ = 0;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EVAL_DEVIATION_H_
