#include "passes/fuse/norm/formula.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"

namespace graphir::norm {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

const Op kReduceL2("ReduceL2");
const Op kReduceSumSquare("ReduceSumSquare");

Pattern OverAxes(Op op, const Pattern& x, bool keeps_axes = true) {
  return Reduce(op, x, {"axes"}).With("keepdims", keeps_axes ? 1 : 0);
}

// Only rounding can make the difference negative, so a clamp changes nothing.
Pattern OnePassVariance(const Pattern& x, bool keeps_axes) {
  const Pattern difference =
      Mean(x * x, keeps_axes) - Pow(Mean(x, keeps_axes), 2);
  return OneOf({difference, Call(ops::kMax, {difference, 0.0}),
                Call(ops::kRelu, {difference})});
}

bool DividesByCount(const MatchResult& match) {
  const std::optional<double> share = match.scalar("share");
  if (!share) return true;
  const Norm norm = NormOf(match);
  const Type& type = norm.x->type();
  if (!type.rank()) return false;
  double count = 1;
  for (const int64_t axis : norm.axes) {
    const Dim dim = type.dims().end()[axis];
    if (!dim.is_static()) return false;
    count *= static_cast<double>(dim.size());
  }
  return IsShareOf(*share, count, type.element_type());
}

}  // namespace

Pattern Operand(std::string name) {
  using enum ElementType;
  return Input(std::move(name), IsOneOf({kF32, kF16, kBF16}));
}

Pattern Mean(const Pattern& x, bool keeps_axes) {
  return OverAxes(ops::kReduceMean, x, keeps_axes);
}

Pattern MeanSquare(const Pattern& x) {
  const Pattern share = Scalar("share");
  return OneOf({Mean(x * x), share * OverAxes(kReduceSumSquare, x),
                share * Pow(OverAxes(kReduceL2, x), 2)});
}

Pattern Variance(const Pattern& x, const Pattern& mean) {
  const Pattern flat = OnePassVariance(x, false);
  const Pattern restored = OneOf(
      {Call(ops::kReshape, {flat, Input("shape")}).WithAnyOtherAttributes(),
       Call(ops::kUnsqueeze, {flat, Input("new")})});
  return OneOf({MeanSquare(x - mean), OnePassVariance(x, true),
                restored.As("restored")});
}

// A tiny epsilon is 0 in float16, and then gone once the graph is simplified.
Pattern GuardedRoot(const Pattern& square) {
  return Sqrt(OneOf({square + Scalar("epsilon"), square}));
}

Pattern Scaled(const Pattern& y) { return Optional(y * Operand("scale")); }

Pattern Shifted(const Pattern& y) { return Optional(y + Operand("bias")); }

Rule RuleFor(std::string name, const Pattern& formula) {
  return Rule(std::move(name))
      .Match(formula)
      .ThroughCasts()
      .Where("a sum of squares that is divided by their number",
             DividesByCount);
}

Norm NormOf(const MatchResult& match) {
  return {.x = match.value("x"),
          .axes = *match.attribute("axes")->get_if<Ints>(),
          .epsilon = match.scalar("epsilon").value_or(0),
          .scale = match.value("scale"),
          .bias = nullptr};
}

bool RestoresAxes(const MatchResult& match) {
  const Value* restored = match.value("restored");
  if (!restored) return true;
  const Norm norm = NormOf(match);
  const Type& type = norm.x->type();
  if (!type.rank()) return false;
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  for (const int64_t axis : norm.axes) dims.end()[axis] = 1;
  return HaveSameShape(restored->type(),
                       Type::Tensor(type.element_type(), std::move(dims)));
}

bool IsShareOf(double share, double count, ElementType element) {
  return std::abs(share * count - 1) <= Epsilon(element) / 2;
}

}  // namespace graphir::norm
