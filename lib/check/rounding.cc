#include "lib/check/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <set>

#include "absl/hash/hash.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/check/numbers.h"
#include "lib/eval/cpu/array.h"

namespace graphir::check {
namespace {

// Disturbances are 64 times float32's rounding. A step function such as Floor
// then flips in a disturbed run wherever rounding flips it.
constexpr int kDisturbedBits = 35;  // Of a double's 52.
constexpr double kLeastDisturbance = 0x1p-17;
constexpr double kDisturbanceInUlps = 64;
// For 16-bit floats, 64 would hide whole digits.
constexpr double kNarrowDisturbanceInUlps = 8;
// A pattern lets a constant be twice this far from the number that it stands
// for, since exporters write as few as five digits. The judge doubles what it
// measures.
constexpr double kLeastScalarError = 5e-5;
// Adding and subtracting a constant that is this many times 1/epsilon, or more,
// is a way to round.
constexpr double kLeastRoundingAddend = 0x1p-11;
constexpr int kMostNodesBetweenAddends = 2;

Tensor MapFloats(const Tensor& tensor, const auto& function) {
  if (tensor.element_type() != ElementType::kF64) return tensor;
  const cpu::Input<double> in(tensor);
  const cpu::Output<double> out(tensor.dims());
  std::transform(in.data(), in.data() + in.size(), out.data(), function);
  return out.Finish();
}

ElementType FloatTypeOf(const Value& value) {
  const ElementType element = value.type().element_type();
  return IsFloat(element) ? element : ElementType::kF32;
}

Tensor RoundedToItsType(const Value& value, const Tensor& tensor) {
  return MapFloats(
      tensor, [to = FloatTypeOf(value)](double x) { return RoundTo(to, x); });
}

bool IsSmallWhole(double number, ElementType element) {
  return number == std::trunc(number) &&
         std::abs(number) * Epsilon(element) < 1;
}

// Whether it is a whole number, or a fraction that leaves half the digits of
// `element` unused.
bool IsSimple(double number, ElementType element) {
  const int unused_bits = BitWidth(element) == 16 ? 47 : 40;
  const uint64_t unused = (uint64_t{1} << unused_bits) - 1;
  return (std::bit_cast<uint64_t>(number) & unused) == 0 ||
         IsSmallWhole(number, ElementType::kF32);
}

// Whole numbers, and a power of two, are taken to be meant as they stand.
bool MayBeRounded(const Tensor& data) {
  int exponent = 0;
  if (data.num_elements() == 1 &&
      std::abs(std::frexp(data.DoubleAt(0), &exponent)) == 0.5)
    return false;
  for (int64_t i = 0; i < data.num_elements(); ++i) {
    if (!IsSmallWhole(data.DoubleAt(i), data.element_type())) return true;
  }
  return false;
}

// Moves `number` to a grid point that `seed` has shifted. Doing so twice
// changes nothing, so a number that is only copied from value to value still
// equals its source.
double Jittered(double number, ElementType element, uint64_t seed) {
  // Below the normal numbers, even float64 has few digits.
  if (std::fpclassify(number) == FP_SUBNORMAL)
    return number +
           std::copysign(std::numeric_limits<double>::denorm_min(), number);
  if (!std::isnormal(number) || IsSimple(number, element)) return number;
  constexpr uint64_t kStep = uint64_t{1} << kDisturbedBits;
  // Each octave is shifted alike, so that half a constant stays its half.
  constexpr uint64_t kPointsPerOctave = (uint64_t{1} << 52) / kStep;
  const double magnitude = std::abs(number);
  const uint64_t point =
      (std::bit_cast<uint64_t>(magnitude) + kStep / 2) / kStep;
  const uint64_t bits = point * kStep - kStep / 2 +
                        Random(seed, point % kPointsPerOctave).Bits() % kStep;
  return std::copysign(std::bit_cast<double>(bits), number);
}

void ForEachFloatConstant(
    const Module& module,
    const std::function<void(const Value&, const Tensor&)>& visit) {
  const auto visit_if_float = [&](const Value& value) {
    const std::optional<Tensor> data = ViewConstant(value);
    if (data && IsFloat(data->element_type())) visit(value, *data);
  };
  ForEachGraph(module, [&](const Graph& graph) {
    for (const Value& constant : graph.constants()) visit_if_float(constant);
    for (const Node& node : graph.nodes()) {
      if (node.op() == ops::kConstant && node.output(0))
        visit_if_float(*node.output(0));
    }
  });
}

// Equal for constants that hold the same numbers, nearly always.
size_t Fingerprint(const Tensor& data) {
  constexpr size_t kSampledBytes = 4096;
  if (data.num_elements() == 1) return absl::HashOf(data.DoubleAt(0));
  return absl::HashOf(data.bytes().size(),
                      data.bytes().substr(0, kSampledBytes));
}

bool AddsLargeConstant(const Node& node) {
  const std::optional<ArithmeticView> sum = ViewArithmetic(node);
  if (!sum || (sum->op != ops::kAdd && sum->op != ops::kSub)) return false;
  return std::ranges::any_of(node.inputs(), [](const Value* operand) {
    const std::optional<ScalarView> addend = ViewScalar(*operand);
    const double epsilon = Epsilon(FloatTypeOf(*operand));
    // In 16 bits, a small constant rounds as coarsely as any arithmetic does.
    return addend && std::abs(addend->number) * epsilon >=
                         std::max(kLeastRoundingAddend, 64 * epsilon);
  });
}

// The node that computes the first operand that is no constant; else null.
const Node* VaryingSourceOf(const Node& node) {
  for (const Value* input : node.inputs()) {
    if (input && !ViewConstant(*input)) return input->producer();
  }
  return nullptr;
}

// The float types in which the module takes inputs or does arithmetic.
std::set<ElementType> WorkingTypes(const Module& module) {
  std::set<ElementType> types;
  ForEachGraph(module, [&](const Graph& graph) {
    for (const Value* input : graph.inputs())
      types.insert(input->type().element_type());
    for (const Node& node : graph.nodes()) {
      if (node.output(0) && !ViewCast(node) && node.op() != ops::kConstant)
        types.insert(node.output(0)->type().element_type());
    }
  });
  return types;
}

}  // namespace

Rounding::Rounding(const Module& module, const Module& other_side,
                   bool is_source) {
  const std::set<ElementType> working = WorkingTypes(module);
  ForEachNode(module, [&](const Node& node) {
    // A Cast to a type that no arithmetic uses is there to round. In the result
    // it is a loss of precision, unless it is cast again.
    const auto is_meant = [&](const Use& use) {
      return use.user() && (is_source || ViewCast(*use.user()));
    };
    const std::optional<CastView> cast = ViewCast(node);
    if (cast && IsFloat(cast->to) && !working.contains(cast->to) &&
        std::ranges::any_of(node.output(0)->uses(), is_meant))
      rounded_on_purpose_.insert(node.output(0));
    const Node* inner = VaryingSourceOf(node);
    if (!AddsLargeConstant(node)) return;
    // The rounded number may be clamped before the constant is taken away
    // again.
    for (int i = 0; inner && i <= kMostNodesBetweenAddends; ++i) {
      if (AddsLargeConstant(*inner))
        rounded_on_purpose_.insert(inner->output(0));
      inner = VaryingSourceOf(*inner);
    }
  });

  HashSet<size_t> shared;
  ForEachFloatConstant(other_side, [&](const Value&, const Tensor& data) {
    shared.insert(Fingerprint(data));
  });
  for (const Module* side : {&module, &other_side}) {
    ForEachNode(*side, [&](const Node& node) {
      for (const NamedAttribute& attribute : node.attributes()) {
        const auto* number = attribute.value.get_if<float>();
        if (!number) continue;
        attributes_.insert(*number);
        if (side == &other_side)
          shared.insert(
              Fingerprint(Tensor::Scalar(ElementType::kF32, *number)));
      }
    });
  }
  ForEachFloatConstant(module, [&](const Value& value, const Tensor& data) {
    if (shared.contains(Fingerprint(data)) || !MayBeRounded(data)) return;
    own_constants_[&value] = std::max(
        Epsilon(data.element_type()),
        data.num_elements() == 1 ? kLeastScalarError : kLeastDisturbance);
  });
}

Adjustment Rounding::Exact() const {
  if (rounded_on_purpose_.empty()) return {};
  return [this](const Value& value, const Tensor& tensor) {
    return rounded_on_purpose_.contains(&value)
               ? RoundedToItsType(value, tensor)
               : tensor;
  };
}

Adjustment Rounding::WithRoundedConstants(uint64_t seed) const {
  return [this, seed](const Value& value, const Tensor& tensor) {
    if (rounded_on_purpose_.contains(&value))
      return RoundedToItsType(value, tensor);
    const ElementType element = FloatTypeOf(value);
    const auto own = own_constants_.find(&value);
    if (own == own_constants_.end()) {
      return MapFloats(tensor, [&](double x) {
        return attributes_.contains(x) ? x : Jittered(x, element, seed);
      });
    }
    const double least = SmallestNormal(element);
    return MapFloats(tensor, [&](double x) {
      // Equal constants were rounded the same way, so their errors add up.
      const double sign = Random(seed, std::bit_cast<uint64_t>(x)).Sign();
      return x == 0 || std::isinf(x)
                 ? x
                 : x + sign * own->second * std::max(std::abs(x), least);
    });
  };
}

Adjustment Rounding::WithRoundedArithmetic(uint64_t seed) const {
  return [this, random = Random(seed)](const Value& value,
                                       const Tensor& tensor) mutable {
    if (rounded_on_purpose_.contains(&value))
      return RoundedToItsType(value, tensor);
    // Exponents, and sizes that were cast to floats, must stay what they are.
    const bool may_be_parameter =
        tensor.rank() <= 1 && tensor.num_elements() <= 8;
    const ElementType element = FloatTypeOf(value);
    const double reach =
        Epsilon(element) * (BitWidth(element) == 16 ? kNarrowDisturbanceInUlps
                                                    : kDisturbanceInUlps);
    return MapFloats(tensor, [&](double x) {
      return may_be_parameter && IsSimple(x, element)
                 ? x
                 : x * (1 + reach * random.Signed());
    });
  };
}

}  // namespace graphir::check
