#include "lib/check/recipe.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <utility>

namespace graphir::check {
namespace {

using Kind = Recipe::Kind;

constexpr Recipe kRecipes[] = {
    {Kind::kOrdinary},
    {Kind::kScaledRows},
    {Kind::kLandmarks},
    {Kind::kMasked},
    {Kind::kNonFinite},
    // A layer's weights may saturate a gate, which would hide a wrong bias.
    {Kind::kScaled, 1.0 / 64},
    {Kind::kScaled, 100},
    {Kind::kScaled, kHugeScale},
    {Kind::kScaled, 1e-9},
    {Kind::kOneSided, 1},
    {Kind::kEachItsOwnWay},
    {Kind::kDerivedLandmarks},
    {Kind::kScaled, 6},
    {Kind::kScaled, 1e-4},
    {Kind::kScaled, 2e3},
    {Kind::kTied},
    {Kind::kFlat, 0},
    {Kind::kNearlyTied},
    {Kind::kScaledElements},
    {Kind::kCancelling},
    {Kind::kShifted, 1e4},
    {Kind::kShifted, -300},
    {Kind::kOneSided, 1e3},
    {Kind::kOneSided, 1e-15},
    {Kind::kOneSided, -1},
    {Kind::kFlat, 0.7},
    {Kind::kFlat, 1000.1},
    {Kind::kFlat, kHugeScale},
};

// Near the end of float32's range, the order of a product decides whether it
// overflows, and every reordering would count as a mistake.
constexpr double kLargestLandmark = 1e30;
constexpr size_t kMostCombinedConstants = 6;

bool IsByte(ElementType element) {
  return IsInteger(element) && BitWidth(element) == 8;
}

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

// Tells apart two thresholds that are close. Right beside either one, a
// difference would be put down to the rounding of that constant.
void AddMidpoints(std::span<const double> constants,
                  std::vector<double>& list) {
  constexpr double kMostRatio = 1.5;
  std::vector<double> sorted;
  for (const double c : constants) {
    if (std::isfinite(c)) sorted.push_back(std::abs(c));
  }
  std::ranges::sort(sorted);
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i] < kMostRatio * sorted[i - 1])
      AddWithNegatives({(sorted[i - 1] + sorted[i]) / 2}, list);
  }
}

// Each constant and its neighbours, then zero, halves and small whole numbers.
// All come with their negatives.
std::vector<double> Landmarks(std::span<const double> constants,
                              ElementType element) {
  const double step = IsFloat(element) ? Epsilon(element) : 0;
  std::vector<double> list;
  for (const double c : constants) {
    AddWithNegatives({c, c - 1, c + 1, 2 * c}, list);
    if (step > 0)
      AddWithNegatives({c * (1 - step), c * (1 + step), c / 2, c + 0.5}, list);
  }
  if (step > 0) AddMidpoints(constants, list);
  AddWithNegatives({0, 1, 2, 3}, list);
  if (step > 0) AddWithNegatives({0.5, 1.5, 2.5, 6}, list);
  // There are few enough to try them all.
  for (int i = 0; IsByte(element) && i < 256; ++i)
    AddWithNegatives({static_cast<double>(i)}, list);
  return list;
}

// The numbers that one step of arithmetic takes to a constant or to a half, as
// 37 does in `x - 10 > 27`. Empty if there are no constants.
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

// How many elements an input should get, over all repeats of a recipe. 0 if the
// recipe does not apply, and infinite if its variety lies between trials.
double WantedElements(const InputSpace& space, Kind kind) {
  const auto any_is = [&](bool InputSpec::* role) {
    return std::ranges::any_of(space.inputs(), role);
  };
  const auto num_drawn =
      std::ranges::count_if(space.inputs(), &InputSpec::is_drawn);
  switch (kind) {
    case Kind::kLandmarks:
    case Kind::kDerivedLandmarks: {
      size_t count = 0;
      for (const InputSpec& input : space.inputs()) {
        if (!input.is_drawn()) continue;
        const ElementType element = input.tensor_type().element_type();
        count = std::max(
            count, LandmarksOf(space, kind,
                               IsByte(element) ? element : ElementType::kF32)
                       .size());
      }
      return (num_drawn > 1 ? 8.0 : 1.0) * count;
    }
    case Kind::kMasked:
      return any_is(&InputSpec::is_score_mask) ? HUGE_VAL : 0;
    case Kind::kNonFinite:
      return any_is(&InputSpec::is_tested_for_nan) ? 8 : 0;
    case Kind::kEachItsOwnWay:
      return num_drawn > 1 ? HUGE_VAL : 0;
    case Kind::kTied:
      return num_drawn > 1 ? 128 : 0;
    case Kind::kNearlyTied:
    case Kind::kScaledElements:
    case Kind::kOrdinary:
      return 32;
    default:
      return 8;
  }
}

}  // namespace

std::span<const Recipe> AllRecipes() { return kRecipes; }

std::vector<double> LandmarksOf(const InputSpace& space, Kind kind,
                                ElementType element) {
  std::vector<double> derived;
  if (kind == Kind::kDerivedLandmarks)
    derived = DerivedLandmarks(space.constants());
  return derived.empty() ? Landmarks(space.constants(), element) : derived;
}

std::vector<Recipe> RecipesFor(const InputSpace& space, const Sizes& sizes,
                               uint64_t seed) {
  constexpr double kMostRepeats = 256;
  // For a recipe whose variety lies between trials, and not within one: a mask
  // of one row takes this many to meet each fill in each place.
  constexpr int kRepeatsForVariety = 12;
  double largest = 0;
  double smallest = HUGE_VAL;
  for (const InputSpec& input : space.inputs()) {
    const std::optional<std::vector<int64_t>> dims = space.DimsOf(input, sizes);
    if (!dims || !input.is_drawn()) continue;
    const auto count = static_cast<double>(CountElements(*dims).value_or(0));
    largest = std::max(largest, count);
    const bool is_guarded_index = input.indexed_length && !input.must_be_index;
    smallest = std::min(smallest, is_guarded_index ? 1 : std::max(count, 1.0));
  }
  // With nothing to draw, only the weights vary.
  if (largest == 0) return {{.seed = seed}, {.seed = seed + 1}};

  std::vector<std::pair<int, Recipe>> rounds;
  for (Recipe recipe : kRecipes) {
    const double wanted = WantedElements(space, recipe.kind);
    const double per_trial =
        recipe.kind == Kind::kLandmarks ? smallest : largest;
    const int repeats = std::isinf(wanted)
                            ? kRepeatsForVariety
                            : static_cast<int>(std::min(
                                  std::ceil(wanted / per_trial), kMostRepeats));
    for (int round = 0; round < repeats; ++round) {
      recipe.seed = seed + rounds.size();
      rounds.emplace_back(round, recipe);
    }
  }
  std::ranges::stable_sort(rounds, {}, &std::pair<int, Recipe>::first);
  std::vector<Recipe> recipes;
  recipes.reserve(rounds.size());
  for (const auto& [round, recipe] : rounds) recipes.push_back(recipe);
  return recipes;
}

}  // namespace graphir::check
