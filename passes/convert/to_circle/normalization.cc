// Normalisations, and the reductions that are made of others. They reshape only
// their statistics, so that a Transpose can pass through them.

#include <limits>

#include "passes/convert/to_circle/decomposer.h"

namespace graphir::to_circle {
namespace {

constexpr float kEpsilon = 1e-5F;
constexpr float kLeastNormal = std::numeric_limits<float>::min();

int64_t Rank(const Decomposer& s) { return std::ssize(SizesOf(s.input(0))); }

Value* Square(Decomposer& s, Value* x) { return s.Call("Mul", {x, x}); }

Value* StandardDeviation(Decomposer& s, Value* variance) {
  return s.Call("Sqrt",
                {s.Call("Add", {variance, s.Float("epsilon", kEpsilon)})});
}

Value* Affine(Decomposer& s, Value* x, Value* scale, Value* bias) {
  x = s.Call("Mul", {x, scale});
  return bias ? s.Call("Add", {x, bias}) : x;
}

// Lays a list along axis 1 of the first input.
Value* PerChannel(Decomposer& s, Value* list) {
  if (Rank(s) <= 2) return list;
  Ints sizes(Rank(s) - 1, 1);
  sizes.front() = SizesOf(s.input(0))[1];
  return s.Reshape(list, sizes);
}

Values LayerNorm(Decomposer& s) {
  const Ints axes = Iota(s.Axis(s.Int("axis", -1)), Rank(s));
  Value* mean = s.Reduce("ReduceMean", s.input(0), axes);
  Value* centred = s.Call("Sub", {s.input(0), mean});
  Value* deviation =
      StandardDeviation(s, s.Reduce("ReduceMean", Square(s, centred), axes));
  return {Affine(s, s.Call("Div", {centred, deviation}), s.input(1),
                 s.node().input(2)),
          mean, s.Call("Reciprocal", {deviation})};
}

Values RmsNorm(Decomposer& s) {
  Value* x = s.input(0);
  const Ints axes = Iota(s.Axis(s.Int("axis", -1)), Rank(s));
  Value* deviation =
      StandardDeviation(s, s.Reduce("ReduceMean", Square(s, x), axes));
  return {Affine(s, s.Call("Div", {x, deviation}), s.input(1), nullptr),
          s.Call("Reciprocal", {deviation})};
}

Values BatchNorm(Decomposer& s) {
  Require(!s.Flag("training_mode"), "needs training mode");
  Value* scale = s.Call("Div", {s.input(1), StandardDeviation(s, s.input(4))});
  Value* bias = s.Call("Sub", {s.input(2), s.Call("Mul", {s.input(3), scale})});
  bias = PerChannel(s, bias);
  return {Affine(s, s.input(0), PerChannel(s, scale), bias)};
}

Values NormalizeGroups(Decomposer& s, int64_t groups) {
  const Ints sizes = SizesOf(s.input(0));
  RequireWellFormed(groups > 0 && At(sizes, 1) % groups == 0);
  const Ints grouped = {sizes[0], groups, sizes[1] / groups};
  const auto mean_of = [&](Value* x) {
    Value* means = s.Reduce("ReduceMean", x, Iota(2, Rank(s)));
    if (grouped.back() == 1) return means;
    Value* shared = s.Reduce("ReduceMean", s.Reshape(means, grouped), {2});
    return s.Reshape(s.Call("Expand", {shared, s.List(grouped)}),
                     SizesOf(means));
  };
  Value* centred = s.Call("Sub", {s.input(0), mean_of(s.input(0))});
  Value* deviation = StandardDeviation(s, mean_of(Square(s, centred)));
  Value* bias = PerChannel(s, s.input(2));
  Value* scale = PerChannel(s, s.input(1));
  return {Affine(s, s.Call("Div", {centred, deviation}), scale, bias)};
}

Values MeanVarianceNorm(Decomposer& s) {
  constexpr double kLeastDeviation = 1e-9;
  Ints axes = s.Get<Ints>("axes", {0, 2, 3});
  if (axes.empty()) axes = Iota(Rank(s));
  Value* centred =
      s.Call("Sub", {s.input(0), s.Reduce("ReduceMean", s.input(0), axes)});
  Value* deviation =
      s.Call("Sqrt", {s.Reduce("ReduceMean", Square(s, centred), axes)});
  return {
      s.Call("Div", {centred, s.Call("Add", {deviation, kLeastDeviation})})};
}

// Given the largest magnitude among some elements, a divisor after which no sum
// or square of them overflows or vanishes. Its reciprocal is a normal number.
Value* SafeScale(Decomposer& s, Value* largest) {
  return s.Call("Clip", {largest, kLeastNormal, 1 / kLeastNormal});
}

Values LpNorm(Decomposer& s) {
  Value* x = s.input(0);
  const int64_t p = s.Int("p", 2);
  RequireWellFormed(p == 1 || p == 2);
  const Ints axes = {s.Int("axis", -1)};
  x = s.Call(
      "Div",
      {x, SafeScale(s, s.Reduce("ReduceMax", s.Call("Abs", {x}), axes))});
  Value* norm = p == 1 ? s.Reduce("ReduceL1", x, axes)
                       : s.Call("Sqrt", {s.Reduce("ReduceSumSquare", x, axes)});
  return {s.Call("Div", {x, s.Call("Max", {norm, kLeastNormal})})};
}

Values GlobalPool(Decomposer& s, std::string_view reduction) {
  return {s.Reduce(reduction, s.input(0), Iota(2, Rank(s)))};
}

// Reduces `x` along the axes of the reduction that is being decomposed.
Value* ReduceSameAxes(Decomposer& s, std::string_view op, Value* x, bool keep) {
  return s.Call(op, {x, s.node().input(1)},
                {{"keepdims", keep},
                 {"noop_with_empty_axes", s.Int("noop_with_empty_axes", 0)}});
}

Value* Total(Decomposer& s, Value* x) {
  return ReduceSameAxes(s, "ReduceSum", x, s.Int("keepdims", 1) != 0);
}

Values ReduceL2(Decomposer& s) {
  Value* x = s.input(0);
  Require(IsFloat(ElementOf(x)), "needs floats");
  Value* scale =
      SafeScale(s, ReduceSameAxes(s, "ReduceMax", s.Call("Abs", {x}), true));
  Value* norm =
      s.Call("Sqrt", {Total(s, Square(s, s.Call("Div", {x, scale})))});
  return {s.Call("Mul", {norm, s.Reshape(scale, SizesOf(norm))})};
}

// The largest term is taken out, so that no power overflows. An infinite one
// would leave NaN.
Values ReduceLogSumExp(Decomposer& s) {
  Value* x = s.input(0);
  constexpr float kLargest = std::numeric_limits<float>::max();
  Value* top = ReduceSameAxes(s, "ReduceMax", x, true);
  top = s.Call("Min", {s.Call("Max", {top, -kLargest}), kLargest});
  Value* rest =
      s.Call("Log", {Total(s, s.Call("Exp", {s.Call("Sub", {x, top})}))});
  return {s.Call("Add", {rest, s.Reshape(top, SizesOf(rest))})};
}

}  // namespace

Table NormalizationRows() {
  return {
      {Op("BatchNormalization"), BatchNorm},
      {Op("GlobalAveragePool"),
       [](Decomposer& s) { return GlobalPool(s, "ReduceMean"); }},
      {Op("GlobalMaxPool"),
       [](Decomposer& s) { return GlobalPool(s, "ReduceMax"); }},
      {Op("GroupNormalization"),
       [](Decomposer& s) {
         return NormalizeGroups(s, s.Int("num_groups", 0));
       }},
      {Op("InstanceNormalization"),
       [](Decomposer& s) {
         return NormalizeGroups(s, At(SizesOf(s.input(0)), 1));
       }},
      {Op("LayerNormalization"), LayerNorm},
      {Op("LpNormalization"), LpNorm},
      {Op("MeanVarianceNormalization"), MeanVarianceNorm},
      {Op("RMSNormalization"), RmsNorm},
      {Op("ReduceL1"),
       [](Decomposer& s) {
         return Values{Total(s, s.Call("Abs", {s.input(0)}))};
       }},
      {Op("ReduceL2"), ReduceL2},
      {Op("ReduceLogSum"),
       [](Decomposer& s) {
         return Values{s.Call("Log", {Total(s, s.input(0))})};
       }},
      {Op("ReduceLogSumExp"), ReduceLogSumExp},
      {Op("ReduceSumSquare"),
       [](Decomposer& s) { return Values{Total(s, Square(s, s.input(0)))}; }},
  };
}

}  // namespace graphir::to_circle
