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
// For 16-bit floats, 64 would hide whole digits.
constexpr double kNarrowDisturbanceInUlps = 8;
// As far as a pattern lets a constant be from the number that it stands for,
// since exporters write as few as five digits.
constexpr double kLeastScalarError = 1e-4;
// Adding and subtracting a constant that is this many times 1/epsilon, or more,
// is a way to round.
constexpr double kLeastRoundingAddend = 0x1p-11;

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

// Whether it is a whole number, or a fraction of a few bits.
bool IsSimple(double number) {
  constexpr uint64_t kAllButFiveBits = (uint64_t{1} << 47) - 1;
  return (std::bit_cast<uint64_t>(number) & kAllButFiveBits) == 0 ||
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

// To a grid point that `seed` has shifted. Doing so twice changes nothing, so a
// number that is only moved from value to value still equals its source.
double Jittered(double number, uint64_t seed) {
  // Below the normal numbers, even float64 has few digits.
  if (std::fpclassify(number) == FP_SUBNORMAL)
    return number +
           std::copysign(std::numeric_limits<double>::denorm_min(), number);
  if (!std::isnormal(number) || IsSimple(number)) return number;
  constexpr uint64_t kStep = uint64_t{1} << kDisturbedBits;
  const double magnitude = std::abs(number);
  const uint64_t point =
      (std::bit_cast<uint64_t>(magnitude) + kStep / 2) / kStep;
  const uint64_t bits =
      point * kStep - kStep / 2 + Random(seed, point).Bits() % kStep;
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

Rounding::Rounding(const Module& module, const Module& other_side) {
  const std::set<ElementType> working = WorkingTypes(module);
  ForEachNode(module, [&](const Node& node) {
    const Node* inner = node.input(0) ? node.input(0)->producer() : nullptr;
    if (!inner || !inner->output(0)) return;
    const std::optional<CastView> cast = ViewCast(*inner);
    if ((cast && ViewCast(node) && IsFloat(cast->to) &&
         !working.contains(cast->to)) ||
        (AddsLargeConstant(*inner) && AddsLargeConstant(node)))
      rounded_on_purpose_.insert(inner->output(0));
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
    const auto own = own_constants_.find(&value);
    if (own == own_constants_.end()) {
      return MapFloats(tensor, [&](double x) {
        return attributes_.contains(x) ? x : Jittered(x, seed);
      });
    }
    const double least = SmallestNormal(FloatTypeOf(value));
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
    const double reach =
        std::max(kLeastDisturbance,
                 kNarrowDisturbanceInUlps * Epsilon(FloatTypeOf(value)));
    return MapFloats(tensor, [&](double x) {
      return may_be_parameter && IsSimple(x)
                 ? x
                 : x * (1 + reach * random.Signed());
    });
  };
}

}  // namespace graphir::check
