#include "graphir/eval/deviation.h"

#include <algorithm>
#include <cmath>

#include "graphir/eval/datum.h"

namespace graphir {

void Deviation::Add(const Datum& exact, const Datum& approximate) {
  const Tensor* a = exact.tensor();
  const Tensor* b = approximate.tensor();
  if (a && b && a->dims() == b->dims() && a->is_numeric() && b->is_numeric()) {
    for (int64_t i = 0; i < a->num_elements(); ++i)
      AddElement(a->DoubleAt(i), b->DoubleAt(i));
  } else if (exact.sequence() && approximate.sequence() &&
             exact.sequence()->size() == approximate.sequence()->size()) {
    for (size_t i = 0; i < exact.sequence()->size(); ++i)
      Add((*exact.sequence())[i], (*approximate.sequence())[i]);
  } else {
    const bool same =
        a && b ? *a == *b : exact.is_none() && approximate.is_none();
    if (!same) AddElement(0, HUGE_VAL);
  }
}

void Deviation::AddElement(double exact, double approximate) {
  ++count_;
  if (std::isfinite(exact)) {
    exact_squares_ += exact * exact;
    approximate_squares_ += approximate * approximate;
    products_ += exact * approximate;
    largest_ = std::max(largest_, std::abs(exact));
  }
  if (exact == approximate || (std::isnan(exact) && std::isnan(approximate)))
    return;
  const double difference = exact - approximate;
  const double error = std::isnan(difference) ? HUGE_VAL : std::abs(difference);
  max_ = std::max(max_, error);
  error_squares_ += error * error;
}

double Deviation::rms() const {
  return count_ == 0 ? 0 : std::sqrt(error_squares_ / count_);
}

double Deviation::relative() const {
  if (error_squares_ == 0) return 0;
  if (exact_squares_ == 0 || std::isinf(error_squares_)) return HUGE_VAL;
  return std::sqrt(error_squares_ / exact_squares_);
}

double Deviation::relative_max() const {
  if (max_ == 0) return 0;
  return largest_ == 0 ? HUGE_VAL : max_ / largest_;
}

double Deviation::cosine() const {
  if (max_ == 0) return 1;
  if (std::isinf(max_)) return -1;
  const double lengths =
      std::sqrt(exact_squares_) * std::sqrt(approximate_squares_);
  return lengths == 0 ? 0 : std::clamp(products_ / lengths, -1.0, 1.0);
}

}  // namespace graphir
