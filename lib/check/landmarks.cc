// The numbers at which a formula with given constants may change its behaviour.

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "lib/check/recipe.h"

namespace graphir::check {
namespace {

// Near the end of float32's range, the order of a product decides whether it
// overflows, and every reordering would count as a mistake.
constexpr double kLargestLandmark = 1e30;
constexpr size_t kMostCombinedConstants = 6;

void AddWithNegatives(std::initializer_list<double> numbers,
                      std::vector<double>& list) {
  for (const double number : numbers) {
    const double magnitude = std::abs(number);
    if (!(magnitude <= kLargestLandmark) ||
        std::ranges::count(list, magnitude) > 0)
      continue;
    list.push_back(magnitude);
    // The sign of a zero is no part of the answer.
    if (magnitude > 0) list.push_back(-magnitude);
  }
}

}  // namespace

std::vector<double> Landmarks(std::span<const double> constants,
                              ElementType element) {
  const double step = IsFloat(element) ? Epsilon(element) : 0;
  std::vector<double> list;
  for (const double c : constants) {
    AddWithNegatives({c, c - 1, c + 1, 2 * c}, list);
    if (step > 0)
      AddWithNegatives({c * (1 - step), c * (1 + step), c / 2, c + 0.5}, list);
  }
  AddWithNegatives({0, 1, 2, 3}, list);
  if (step > 0) AddWithNegatives({0.5, 1.5, 2.5, 6}, list);
  // There are few enough to try them all.
  for (int i = 0; IsInteger(element) && BitWidth(element) == 8 && i < 256; ++i)
    AddWithNegatives({static_cast<double>(i)}, list);
  return list;
}

std::vector<double> DerivedLandmarks(std::span<const double> constants) {
  constants =
      constants.first(std::min(constants.size(), kMostCombinedConstants));
  std::vector<double> list;
  for (const double a : constants) {
    AddWithNegatives({1 / a, 0.5 / a, 1.5 * a, 2.5 * a, 3 * a}, list);
    for (const double b : constants)
      AddWithNegatives({a + b, a - b, a * b, a / b}, list);
  }
  return list;
}

}  // namespace graphir::check
