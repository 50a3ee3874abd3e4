#include "lib/eval/difference.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace graphir {
namespace {

// So that an element near zero is judged by the size of its fellows. The median
// is not moved by the huge numbers that stand for masked positions.
double TypicalSize(const Tensor& tensor) {
  std::vector<double> sizes;
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    const double size = std::abs(tensor.DoubleAt(i));
    if (size > 0 && size < 1e30) sizes.push_back(size);
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

Difference DifferTensors(const Tensor& a, const Tensor& b, double tolerance,
                         std::span<const double> slack,
                         const std::vector<bool>& exempt) {
  if (a.type() != b.type()) {
    return {HUGE_VAL, absl::StrCat(a.type().ToString(), " against ",
                                   b.type().ToString())};
  }
  if (!a.is_numeric())
    return a == b ? Difference{.has_number = true}
                  : Difference{HUGE_VAL, "other data"};
  const bool exact = !IsFloat(a.element_type());
  const double typical = exact ? 0 : TypicalSize(a);
  Difference difference;
  double worst_wrong = -1;
  for (int64_t i = 0; i < a.num_elements(); ++i) {
    if (!exempt.empty() && exempt[i]) continue;
    const double x = a.DoubleAt(i);
    const double y = b.DoubleAt(i);
    difference.has_number |= !std::isnan(x);
    if (exact ? a.IntAt(i) == b.IntAt(i)
              : x == y || (std::isnan(x) && std::isnan(y)))
      continue;
    const double error = std::isfinite(x - y) ? std::abs(x - y) : HUGE_VAL;
    difference.worst = std::max(difference.worst, error);
    const bool close = !exact && std::isfinite(error) &&
                       error <= tolerance * (std::abs(x) + typical) +
                                    (slack.empty() ? 0 : slack[i]);
    if (close || error <= worst_wrong) continue;
    worst_wrong = error;
    difference.mismatch =
        absl::StrFormat("element %d is %.9g against %.9g", i, x, y);
  }
  return difference;
}

}  // namespace

void Difference::Merge(Difference other) {
  worst = std::max(worst, other.worst);
  has_number |= other.has_number;
  if (mismatch.empty()) mismatch = std::move(other.mismatch);
}

Difference Differ(const Datum& a, const Datum& b, double tolerance,
                  std::span<const double> slack,
                  const std::vector<bool>& exempt) {
  if (a.tensor() && b.tensor())
    return DifferTensors(*a.tensor(), *b.tensor(), tolerance, slack, exempt);
  if (a.is_none() && b.is_none()) return {};
  if (!a.sequence() || !b.sequence() ||
      a.sequence()->size() != b.sequence()->size()) {
    return {HUGE_VAL, "another kind of value, or another length"};
  }
  Difference difference;
  for (size_t i = 0; i < a.sequence()->size(); ++i) {
    difference.Merge(Differ((*a.sequence())[i], (*b.sequence())[i], tolerance));
  }
  return difference;
}

}  // namespace graphir
