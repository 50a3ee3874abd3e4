#include "lib/eval/difference.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace graphir {
namespace {

Difference DifferTensors(const Tensor& a, const Tensor& b, double tolerance,
                         std::span<const double> slack) {
  if (a.type() != b.type()) {
    return {HUGE_VAL, absl::StrCat(a.type().ToString(), " against ",
                                   b.type().ToString())};
  }
  if (!a.is_numeric())
    return a == b ? Difference{} : Difference{HUGE_VAL, "other data"};
  const bool exact = !IsFloat(a.element_type());
  const double typical = exact ? 0 : TypicalMagnitude(a);
  Difference difference;
  double worst_wrong = -1;
  for (int64_t i = 0; i < a.num_elements(); ++i) {
    const double x = a.DoubleAt(i);
    const double y = b.DoubleAt(i);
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

double TypicalMagnitude(const Tensor& tensor) {
  // Models mask with -10,000, the lowest float16, -1e9 and beyond.
  constexpr double kLeastFill = 1e3;
  constexpr int64_t kSampledElements = 1024;
  // An odd step does not keep to one column of a usual tensor.
  const int64_t step = tensor.num_elements() / kSampledElements | 1;
  std::vector<double> magnitudes;
  for (int64_t i = 0; i < tensor.num_elements(); i += step) {
    const double magnitude = std::abs(tensor.DoubleAt(i));
    if (magnitude > 0 && magnitude < kLeastFill)
      magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

void Difference::Merge(Difference other) {
  worst = std::max(worst, other.worst);
  if (mismatch.empty()) mismatch = std::move(other.mismatch);
}

Difference Differ(const Datum& a, const Datum& b, double tolerance,
                  std::span<const double> slack) {
  if (a.tensor() && b.tensor())
    return DifferTensors(*a.tensor(), *b.tensor(), tolerance, slack);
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
