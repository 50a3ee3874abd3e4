// Normalisations. They reshape only their statistics, so that a Transpose can
// pass through them.

#include <optional>

#include "graphir/targets/onnxruntime.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

constexpr float kEpsilon = 1e-5F;

int64_t Rank(const Decomposer& s) { return RankOf(s.input(0)); }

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
  Sizes sizes(Rank(s) - 1, 1);
  sizes.front() = s.SizeOf(list, 0);
  return Reshaped(s, list, sizes);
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

// With no `groups`, each channel is one.
Values NormalizeGroups(Decomposer& s, std::optional<int64_t> groups) {
  const Dim channels = DimOf(s.input(0), 1);
  Require(!groups || channels.is_static(), "needs a static number of channels");
  RequireWellFormed(!groups || (*groups > 0 && channels.size() % *groups == 0));
  const auto mean_of = [&](Value* x) {
    Value* means = s.Reduce("ReduceMean", x, Iota(2, Rank(s)));
    if (!groups || channels == *groups) return means;
    const Ints grouped = {*groups, channels.size() / *groups};
    Value* shared =
        s.Reduce("ReduceMean", ReshapedFrom(s, means, 1, grouped), {2});
    Ints sizes(Rank(s) - 1, 1);
    sizes.front() = channels.size();
    return ReshapedFrom(s, s.Call("Expand", {shared, s.List(grouped)}), 1,
                        sizes);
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

// ONNX Runtime's normalisations of a sum. Their last result is that sum.
Values SkipNorm(Decomposer& s, bool centres) {
  Value* sum = s.Call("Add", {s.input(0), s.input(1)});
  if (Value* bias = s.node().input(centres ? 4 : 3))
    sum = s.Call("Add", {sum, bias});
  Value* x =
      centres ? s.Call("Sub", {sum, s.Reduce("ReduceMean", sum, {-1})}) : sum;
  Value* variance = s.Reduce("ReduceMean", Square(s, x), {-1});
  Value* deviation =
      s.Call("Sqrt", {s.Call("Add", {variance, s.Float("epsilon", 1e-12F)})});
  return {Affine(s, s.Call("Div", {x, deviation}), s.input(2),
                 centres ? s.node().input(3) : nullptr),
          nullptr, nullptr, sum};
}

}  // namespace

Table NormalizationRows() {
  return {
      {Op("BatchNormalization"), BatchNorm},
      {Op("GroupNormalization"),
       [](Decomposer& s) {
         return NormalizeGroups(s, s.Int("num_groups", 0));
       }},
      {Op("InstanceNormalization"),
       [](Decomposer& s) { return NormalizeGroups(s, std::nullopt); }},
      {Op("LayerNormalization"), LayerNorm},
      {Op("MeanVarianceNormalization"), MeanVarianceNorm},
      {Op("RMSNormalization"), RmsNorm},
      {ort::kSkipLayerNorm, [](Decomposer& s) { return SkipNorm(s, true); }},
      {ort::kSkipRmsNorm, [](Decomposer& s) { return SkipNorm(s, false); }},
  };
}

}  // namespace graphir::legalize
