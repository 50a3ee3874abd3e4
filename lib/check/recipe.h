// The ways in which the elements of a trial's inputs are drawn.

#ifndef GRAPHIR_LIB_CHECK_RECIPE_H_
#define GRAPHIR_LIB_CHECK_RECIPE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "graphir/ir/element_type.h"
#include "lib/check/input_space.h"

namespace graphir::check {

struct Recipe {
  enum class Kind : uint8_t {
    kOrdinary,        // Floats of both signs below 3; integers from 1 to 3.
    kScaled,          // Of both signs, up to 3 times the scale.
    kOneSided,        // The same, with the sign of the scale.
    kShifted,         // Ordinary numbers plus the scale.
    kFlat,            // The scale itself.
    kScaledRows,      // Each row has a scale of its own, from tiny to large.
    kScaledElements,  // Each element has a scale of its own.
    kLandmarks,       // Zero, halves, and the constants with their neighbours.
    kDerivedLandmarks,  // Sums, products and ratios of the constants.
    kTied,              // All inputs draw the same numbers.
    kNearlyTied,        // One large number, give or take its last digit.
    kCancelling,        // Each number is followed by its negative.
    kMasked,            // Masks hide parts of rows, and whole rows.
    kNonFinite,         // NaN and the infinities, for inputs tested for them.
    kEachItsOwnWay,     // Each input follows a recipe of its own.
  };

  Kind kind = Kind::kOrdinary;
  double scale = 1;
  uint64_t seed = 0;
  // Small integer inputs, which may be axes, counts or sizes, stay ordinary.
  bool spares_parameters = false;
};

// From this scale on, integers cover the whole range of their type.
inline constexpr double kHugeScale = 1e6;

std::span<const Recipe> AllRecipes();

// What kLandmarks or kDerivedLandmarks draws from: the numbers at which a
// formula with the model's constants may change its behaviour.
std::vector<double> LandmarksOf(const InputSpace& space, Recipe::Kind kind,
                                ElementType element);

// The recipes that suit `space`, the most telling first, and each as often as
// its small inputs need to meet enough numbers. The first is ordinary.
std::vector<Recipe> RecipesFor(const InputSpace& space, const Sizes& sizes,
                               uint64_t seed);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_RECIPE_H_
