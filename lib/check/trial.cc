#include "lib/check/trial.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/axes.h"
#include "graphir/support/status.h"
#include "lib/check/numbers.h"
#include "lib/support/errors.h"

namespace graphir::check {
namespace {

using Kind = Recipe::Kind;

// Wide enough for the tails of an activation, narrow enough not to saturate it.
constexpr double kOrdinaryReach = 3;
constexpr int64_t kMostElementsOfParameter = 8;
constexpr int kSequenceLength = 3;

constexpr double kRowScales[] = {30, 1e-6, 1e3, 1e-2, 8, 1e-10, 1e5, 0.2};

template <typename Range>
const auto& Pick(const Range& choices, Random& random) {
  return choices[random.Below(std::size(choices))];
}

bool IsLandmarks(Kind kind) {
  return kind == Kind::kLandmarks || kind == Kind::kDerivedLandmarks;
}

// Draws the elements of one tensor.
class Drawer {
 public:
  Drawer(const InputSpace& space, const InputSpec& input, const Trial& trial,
         Ints dims, uint64_t stream)
      : space_(space),
        input_(input),
        sizes_(trial.sizes),
        element_(input.tensor_type().element_type()),
        dims_(std::move(dims)),
        count_(CountElements(dims_).value_or(0)),
        row_length_(dims_.empty() ? 1 : dims_.back()),
        stream_(stream),
        random_(trial.recipe.seed,
                trial.recipe.kind == Kind::kTied ? 0 : stream),
        recipe_(OwnRecipe(trial.recipe)) {
    if (IsLandmarks(recipe_.kind))
      landmarks_ = LandmarksOf(space, recipe_.kind, element_);
  }

  absl::StatusOr<Tensor> Draw() {
    if (input_.elements) return ShapeTensor();
    if (input_.weights) return Weights(*input_.weights);
    if (input_.is_padding_mask && KeepsToUsualValues())
      return Fill([&](int64_t i) { return IsPadding(i) ? 0.0 : 1.0; });
    if (IsFloat(element_)) return Fill([&](int64_t i) { return Float(i); });
    if (element_ == ElementType::kBool)
      return Fill([&](int64_t i) { return Bool(i) ? 1.0 : 0.0; });
    if (!IsInteger(element_)) return Opaque();
    if (!input_.indexed_length)
      return Fill([&](int64_t i) { return Integer(i); });
    Tensor indices = Indices(*input_.indexed_length);
    if (input_.must_be_index || KeepsToUsualValues()) return indices;
    // The source guards its indices, so try one that may be out of range. Only
    // one, as the source might fail on a second.
    const int64_t odd =
        IsLandmarks(recipe_.kind)
            ? InRange(landmarks_[recipe_.seed % landmarks_.size()])
            : Integer(0);
    return Fill([&](int64_t i) { return i == 0 ? odd : indices.IntAt(i); });
  }

 private:
  Recipe OwnRecipe(Recipe recipe) {
    if (recipe.kind == Kind::kEachItsOwnWay) {
      const Recipe own = Pick(AllRecipes(), random_);
      recipe.kind = own.kind;
      recipe.scale = own.scale;
    }
    const bool is_ordinary =
        (recipe.kind == Kind::kMasked && !input_.is_score_mask) ||
        (recipe.kind == Kind::kNonFinite && !input_.is_tested_for_nan) ||
        (recipe.spares_parameters && IsInteger(element_) &&
         (input_.indexed_length || count_ <= kMostElementsOfParameter));
    return is_ordinary ? Recipe{.seed = recipe.seed} : recipe;
  }

  // For an input that usually holds only some numbers, but may hold any.
  bool KeepsToUsualValues() const {
    return recipe_.kind == Kind::kOrdinary ||
           recipe_.kind == Kind::kScaledRows || recipe_.kind == Kind::kTied ||
           (recipe_.kind == Kind::kScaled && recipe_.scale < kHugeScale);
  }

  Tensor Fill(const auto& number_at) const {
    std::vector<decltype(number_at(0))> numbers(count_);
    for (int64_t i = 0; i < count_; ++i) {
      const bool cancels = recipe_.kind == Kind::kCancelling && i % 2 == 1 &&
                           input_.is_drawn() && !input_.indexed_length;
      numbers[i] = cancels ? -numbers[i - 1] : number_at(i);
    }
    if constexpr (std::is_same_v<decltype(number_at(0)), double>) {
      return Tensor::FromDoubles(element_, dims_, numbers);
    } else {
      return Tensor::FromInts(element_, dims_, numbers);
    }
  }

  // The row of element `i` plus the seed, so that rows and trials take turns.
  uint64_t Turn(int64_t i) const { return i / row_length_ + recipe_.seed; }

  Tensor ShapeTensor() const {
    return Fill([&](int64_t i) {
      return space_.ValueOf((*input_.elements)[i], sizes_).value_or(0);
    });
  }

  // The real weights take turns with others like them, as sites with other
  // weights will share the verdict.
  Tensor Weights(const Tensor& real) {
    const bool is_real = recipe_.seed % 2 == 0;
    if (is_real && real.dims() == dims_) return real;
    const int64_t some = std::min(count_, real.num_elements());
    return Fill([&](int64_t i) {
      return is_real ? real.DoubleAt(i % some)
                     : real.DoubleAt(random_.Below(some)) * random_.Signed();
    });
  }

  // Rows take turns at having one padded position, and none. Trials that are
  // not ordinary also pad on the left.
  bool IsPadding(int64_t i) const {
    if (row_length_ == 1 || Turn(i) % 2 == 0) return false;
    const bool on_left = recipe_.kind != Kind::kOrdinary && Turn(i) % 4 == 1;
    return i % row_length_ == (on_left ? 0 : row_length_ - 1);
  }

  // Rows take turns at being hidden whole, on the left, on the right and not.
  bool IsHidden(int64_t i) const {
    const bool is_left = i % row_length_ < row_length_ / 2;
    return Turn(i) % 4 == 0 || Turn(i) % 4 == (is_left ? 1 : 2);
  }

  double Scale(int64_t i) {
    if (recipe_.kind == Kind::kScaledElements) return Pick(kRowScales, random_);
    return recipe_.kind == Kind::kScaledRows
               ? kRowScales[Turn(i) % std::size(kRowScales)]
               : recipe_.scale;
  }

  double Landmark(int64_t i) {
    // Taken in turn, none is missed. Other inputs must not keep in step, and
    // often leave the first as it is in a sum or a product.
    if (stream_ == 0)
      return landmarks_[(recipe_.seed * count_ + i) % landmarks_.size()];
    const double neutral = random_.Below(2) == 0 ? 0 : 1;
    return random_.Sign() > 0 ? neutral : Pick(landmarks_, random_);
  }

  // The same for all inputs of a trial: a power of two near the end of the
  // range.
  double LargeNumber() const {
    const int bits = IsFloat(element_)
                         ? std::min(BitWidth(element_) / 2 - 1, 30)
                         : std::min(BitWidth(element_) - 2, 40);
    return std::ldexp(1, bits);
  }

  double Float(int64_t i) {
    const double largest = LargestFinite(element_);
    // A filter is small, so that a long sum does not saturate what follows it.
    const double reach = input_.is_filter
                             ? 1 / std::sqrt(std::ranges::max(dims_))
                             : kOrdinaryReach;
    const double unit = random_.Signed();
    const double scale = Scale(i);
    const double bound = std::clamp(reach * scale, -largest, largest);
    switch (recipe_.kind) {
      case Kind::kOneSided:
        return bound * std::abs(unit);
      case Kind::kShifted:
        return scale + reach * unit;
      case Kind::kFlat:
        return std::min(scale, largest);
      case Kind::kLandmarks:
      case Kind::kDerivedLandmarks:
        return std::clamp(Landmark(i), -largest, largest);
      case Kind::kNearlyTied:
        return LargeNumber() *
               (1 + Epsilon(element_) * static_cast<double>(random_.Below(3)));
      case Kind::kMasked: {
        const double fills[] = {-HUGE_VAL, -largest, -1e4};
        const double fill = fills[Turn(i) / 4 % std::size(fills)];
        return IsHidden(i) ? fill : bound * unit;
      }
      case Kind::kNonFinite: {
        const double choices[] = {NAN, HUGE_VAL, -HUGE_VAL, bound * unit};
        return choices[(i + recipe_.seed) % std::size(choices)];
      }
      default:
        return bound * unit;
    }
  }

  bool Bool(int64_t i) {
    // Either value may be the one that hides.
    if (recipe_.kind == Kind::kMasked)
      return IsHidden(i) == (Turn(i) / 4 % 2 == 0);
    if (recipe_.kind == Kind::kFlat) return recipe_.scale != 0;
    // A row holds as many trues as some constant.
    if (recipe_.kind == Kind::kLandmarks && row_length_ > 1)
      return static_cast<double>(i % row_length_) <
             std::abs(landmarks_[2 * Turn(i) % landmarks_.size()]);
    if (count_ > 1) return random_.Sign() > 0;
    // A lone condition is true in one trial and false in the next, and several
    // go through their combinations.
    return ((recipe_.seed ^
             (stream_ == 0 ? 0 : recipe_.seed >> (1 + (stream_ - 1) % 4))) &
            1) == 0;
  }

  Tensor Indices(Dim indexed_length) {
    // A size that is not known is taken to be the least that trials give.
    const int64_t length = std::max<int64_t>(
        space_.ValueOf(indexed_length, sizes_).value_or(2), 1);
    const bool may_count_from_end =
        IsSignedInteger(element_) &&
        (recipe_.kind == Kind::kLandmarks || recipe_.scale < 0);
    // In a long table, indices would hardly ever repeat or reach the end.
    const bool repeats =
        recipe_.kind != Kind::kOrdinary && recipe_.seed % 2 == 0;
    const int64_t usual = random_.Below(length);
    return Fill([&](int64_t i) {
      const int64_t index = i == count_ - 1 && !repeats ? length - 1
                            : repeats && i % 4 != 3     ? usual
                                                        : random_.Below(length);
      return may_count_from_end && random_.Sign() < 0 ? index - length : index;
    });
  }

  // Only the landmarks, kFlat and the small scales give 0, so that the others
  // can test a divisor.
  int64_t Integer(int64_t i) {
    const int64_t count = 1 + random_.Below(3);
    const double scale = Scale(i);
    const auto up_to_scale = [&] {
      return std::ceil(kOrdinaryReach * std::max(std::abs(scale), 1.0) *
                       (1 - std::abs(random_.Signed())));
    };
    switch (recipe_.kind) {
      case Kind::kScaled:
        if (scale >= kHugeScale) return AnyInteger();
        if (scale < 1)
          return InRange(static_cast<double>(random_.Below(9) - 4));
        [[fallthrough]];
      case Kind::kScaledRows:
      case Kind::kScaledElements:
        return InRange(Sign() * up_to_scale());
      case Kind::kNearlyTied:
        return InRange(LargeNumber()) + random_.Below(16);
      case Kind::kOneSided:
        return InRange(std::copysign(up_to_scale(), scale));
      case Kind::kShifted:
        return InRange(scale + static_cast<double>(count));
      case Kind::kFlat:
        return InRange(std::ceil(scale));
      case Kind::kLandmarks:
      case Kind::kDerivedLandmarks:
        return InRange(Landmark(i));
      case Kind::kMasked:
        return IsHidden(i) ? 0 : 1;
      default:
        if (input_.is_quantized)
          return Tensor::Scalar(element_,
                                static_cast<int64_t>(random_.Bits() >> 1))
              .IntAt(0);
        // Integers are mostly counts and lengths, where 0 would test nothing.
        return count;
    }
  }

  double Sign() { return IsSignedInteger(element_) ? random_.Sign() : 1; }

  int64_t InRange(double number) const {
    return Tensor::Scalar(element_, number).IntAt(0);
  }

  // Each number of bits is as likely, and so are the two ends of the range.
  int64_t AnyInteger() {
    if (random_.Below(8) == 0) return InRange(Sign() * HUGE_VAL);
    const int64_t bits =
        1 + random_.Below(BitWidth(element_) - IsSignedInteger(element_));
    const auto magnitude = static_cast<int64_t>(
        (random_.Bits() | uint64_t{1} << 63) >> (64 - bits));
    return Sign() < 0 ? -magnitude : magnitude;
  }

  // Data that operators only move.
  absl::StatusOr<Tensor> Opaque() {
    if (element_ == ElementType::kString) {
      std::vector<std::string> strings(count_);
      for (std::string& text : strings) text = absl::StrCat(random_.Below(100));
      return Tensor::FromStrings(dims_, std::move(strings));
    }
    GRAPHIR_ASSIGN_OR_RETURN(const int64_t size, CountBytes(element_, dims_));
    std::string bytes(size, 0);
    for (char& byte : bytes) byte = static_cast<char>(random_.Below(64));
    return Tensor::FromBytes(element_, dims_, Buffer(std::move(bytes)));
  }

  const InputSpace& space_;
  const InputSpec& input_;
  const Sizes& sizes_;
  const ElementType element_;
  const Ints dims_;
  const int64_t count_;
  const int64_t row_length_;
  const uint64_t stream_;
  Random random_;
  const Recipe recipe_;
  std::vector<double> landmarks_;
};

}  // namespace

absl::StatusOr<NamedData> MakeInputs(const InputSpace& space,
                                     const Trial& trial, const Limits& limits,
                                     Limit limit) {
  const double count = space.CountElements(trial.sizes);
  if (std::isinf(count)) return Invalid("the inputs' sizes cannot be made up");
  if (count * sizeof(double) > static_cast<double>(limits.*limit))
    return OverLimit("the inputs are too large", limits, limit);
  NamedData inputs;
  uint64_t num_drawn = 0;
  for (const InputSpec& input : space.inputs()) {
    const Ints dims = space.DimsOf(input, trial.sizes).value_or(Ints());
    // An empty shape is within the limit, however large its other sizes are.
    GRAPHIR_RETURN_IF_ERROR(CountElements(dims).status());
    Datum::Sequence items;
    while (std::ssize(items) < (input.type.is_tensor() ? 1 : kSequenceLength)) {
      const uint64_t stream = input.is_drawn() ? num_drawn++ : ~inputs.size();
      GRAPHIR_ASSIGN_OR_RETURN(
          Tensor item, Drawer(space, input, trial, dims, stream).Draw());
      items.push_back(std::move(item));
    }
    inputs[input.key] = input.type.is_tensor() ? Datum(items.front()) : items;
  }
  return inputs;
}

}  // namespace graphir::check
