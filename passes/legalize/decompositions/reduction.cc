// Reductions, and what is built on them.

#include <algorithm>
#include <cfloat>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

constexpr float kLeastNormal = FLT_MIN;
// A longer table of ones would weigh more than many a layer.
constexpr int64_t kLongestSum = 1 << 16;

Value* Squared(Decomposer& s, Value* x) { return s.Call("Mul", {x, x}); }

// Given the largest magnitude among some elements, a divisor after which no sum
// or square of them overflows or vanishes. Its reciprocal is a normal number.
// Float64 goes without, as no wider type could show it to be right.
Value* SafeScale(Decomposer& s, Value* largest) {
  return s.Call("Clip", {largest, kLeastNormal, 1 / kLeastNormal});
}

Values LpNorm(Decomposer& s) {
  Value* x = s.input(0);
  const int64_t p = s.Int("p", 2);
  RequireWellFormed(p == 1 || p == 2);
  const Ints axes = {s.Int("axis", -1)};
  const bool is_scaled = ElementOf(x) != ElementType::kF64;
  if (is_scaled) {
    Value* largest = s.Reduce("ReduceMax", s.Call("Abs", {x}), axes);
    x = s.Call("Div", {x, SafeScale(s, largest)});
  }
  Value* norm = p == 1 ? s.Reduce("ReduceL1", x, axes)
                       : s.Call("Sqrt", {s.Reduce("ReduceSumSquare", x, axes)});
  if (is_scaled)
    return {s.Call("Div", {x, s.Call("Max", {norm, kLeastNormal})})};
  return {s.Call(
      "Where", {s.Call("Equal", {norm, 0.0}), 0.0, s.Call("Div", {x, norm})})};
}

Values GlobalPool(Decomposer& s, std::string_view reduction) {
  return {s.Reduce(reduction, s.input(0), Iota(2, RankOf(s.input(0))))};
}

// Those of the reduction that is being decomposed, from the front.
Ints ReducedAxes(Decomposer& s) {
  std::optional<Ints> axes = ViewAxes(s.node());
  if (!axes) Refuse("needs its axes to be constant");
  if (axes->empty() && !s.Flag("noop_with_empty_axes"))
    return Iota(RankOf(s[0]));
  for (int64_t& axis : *axes) axis = s.Axis(axis);
  return *std::move(axes);
}

bool KeepsAxes(Decomposer& s) { return s.Int("keepdims", 1) == 1; }

Value* ReduceSameAxes(Decomposer& s, std::string_view op, Value* x, bool keep) {
  const Ints axes = ReducedAxes(s);
  return axes.empty() ? x : s.Call(op, {x, s.List(axes)}, {{"keepdims", keep}});
}

// `x` has kept the axes.
Value* LikeResult(Decomposer& s, Value* x) {
  return KeepsAxes(s) ? x : s.Squeeze(x, ReducedAxes(s));
}

Value* Total(Decomposer& s, Value* x) {
  return ReduceSameAxes(s, "ReduceSum", x, KeepsAxes(s));
}

Values ReduceL2(Decomposer& s) {
  Value* x = s.input(0);
  Require(IsFloat(ElementOf(x)), "needs floats");
  if (ElementOf(x) == ElementType::kF64)
    return {s.Call("Sqrt", {Total(s, Squared(s, x))})};
  Value* scale =
      SafeScale(s, ReduceSameAxes(s, "ReduceMax", s.Call("Abs", {x}), true));
  Value* norm =
      s.Call("Sqrt", {Total(s, Squared(s, s.Call("Div", {x, scale})))});
  return {s.Call("Mul", {norm, LikeResult(s, scale)})};
}

// The largest term is taken out, so that no power overflows. An infinite one
// would leave NaN.
Values ReduceLogSumExp(Decomposer& s) {
  Value* x = s.input(0);
  const double largest = ElementOf(x) == ElementType::kF64 ? DBL_MAX : FLT_MAX;
  Value* top = ReduceSameAxes(s, "ReduceMax", x, true);
  top = s.Call("Min", {s.Call("Max", {top, -largest}), largest});
  Value* rest =
      s.Call("Log", {Total(s, s.Call("Exp", {s.Call("Sub", {x, top})}))});
  return {s.Call("Add", {rest, LikeResult(s, top)})};
}

Values MeanBySum(Decomposer& s) {
  Value* x = FloatInput(s);
  Size count = 1;
  for (const int64_t axis : ReducedAxes(s)) count = count * s.SizeOf(x, axis);
  // ONNX Runtime's mean of nothing is 0.
  Value* divisor =
      count.is_known()
          ? s.Like(x, std::max(static_cast<double>(count.number()), 1.0))
          : s.Call("Max", {s.Cast(s.Scalar(count), ElementOf(x)), 1.0});
  return {s.Call("Div", {Total(s, x), divisor})};
}

Values MeanByPool(Decomposer& s) {
  if (RankOf(s[0]) < 3 || ReducedAxes(s) != Iota(2, RankOf(s[0]))) return {};
  return {LikeResult(s, s.Call("GlobalAveragePool", {s[0]}))};
}

// Calls `write` with `axis` as the last, and puts that back.
Value* AlongLastAxis(Decomposer& s, Value* x, int64_t axis,
                     const std::function<Value*(Value*)>& write) {
  Ints order = Iota(RankOf(x));
  std::swap(order[axis], order.back());
  return s.Transpose(write(s.Transpose(x, order)), order);
}

Values ByProducts(Decomposer& s, bool averages) {
  Value* x = FloatInput(s);
  for (const int64_t axis : ReducedAxes(s)) {
    const int64_t size = DimOf(x, axis).size();
    if (size <= 0 || size > kLongestSum) return {};
    const double weight = averages ? 1 / static_cast<double>(size) : 1;
    Value* column = s.Constant(Tensor::FromDoubles(ElementOf(x), {size, 1},
                                                   std::vector(size, weight)));
    x = AlongLastAxis(s, x, axis, [&](Value* rows) {
      return s.Call("MatMul", {rows, column});
    });
  }
  return {LikeResult(s, x)};
}

Values ExtremeByOther(Decomposer& s, std::string_view other) {
  Value* negated = s.Call("Neg", {FloatInput(s)});
  return {s.Call("Neg", {ReduceSameAxes(s, other, negated, KeepsAxes(s))})};
}

// A cast back would make true of the infinity that an empty axis gives.
Values ExtremeOfBools(Decomposer& s) {
  if (ElementOf(s[0]) != ElementType::kBool) return {};
  Value* numbers = s.Cast(s[0], ElementType::kF32);
  return {s.Call(
      "Greater",
      {ReduceSameAxes(s, s.node().op().name(), numbers, KeepsAxes(s)), 0.0})};
}

Values Softmax(Decomposer& s, bool takes_log) {
  const Ints axes = {s.Axis(s.Int("axis", -1))};
  Value* x = s.Call("Sub", {s[0], s.Reduce("ReduceMax", s[0], axes)});
  Value* powers = s.Call("Exp", {x});
  Value* total = s.Reduce("ReduceSum", powers, axes);
  return {takes_log ? s.Call("Sub", {x, s.Call("Log", {total})})
                    : s.Call("Div", {powers, total})};
}

Values SwapAxisToEnd(Decomposer& s) {
  const int64_t axis = s.Axis(s.Int("axis", -1));
  if (axis + 1 == RankOf(s[0])) return {};
  return {AlongLastAxis(s, s[0], axis, [&](Value* rows) {
    return s.Call(s.node().op(), {rows}, {{"axis", -1}});
  })};
}

// Of the places that hold the extreme, the first or the last. They are counted
// in float32, which few runtimes lack.
Values PlaceOfExtreme(Decomposer& s, std::string_view extreme) {
  constexpr int64_t kLongestAxis = 1 << 24;
  const int64_t axis = s.Axis(s.Int("axis", 0));
  const int64_t size = DimOf(s[0], axis).size();
  Require(size > 0 && size <= kLongestAxis, "needs an axis of static size");
  const double sign = s.Flag("select_last_index") ? 1 : -1;
  Value* places =
      s.Cast(Positions(s, size, RankOf(s[0]) - 1 - axis), ElementType::kF32);
  Value* is_extreme = s.Call("Equal", {s[0], s.Reduce(extreme, s[0], {axis})});
  // The others score as the worst place, so NaN too gives one that exists.
  const double worst = sign > 0 ? 0 : 1 - static_cast<double>(size);
  Value* scores =
      s.Call("Where", {is_extreme, s.Call("Mul", {places, sign}), worst});
  Value* best = s.Call("ReduceMax", {scores, s.List({axis})},
                       {{"keepdims", KeepsAxes(s)}});
  return {s.Cast(sign > 0 ? best : s.Call("Neg", {best}), ElementType::kI64)};
}

// Each round adds what lies twice as far back. A product with a triangle would
// be shorter, but its zeros turn a later infinity, as of Log(0), into NaN.
Values CumSum(Decomposer& s) {
  Value* x = s[0];
  const int64_t axis = s.Axis(At(s.KnownInts(1), 0));
  const int64_t size = DimOf(x, axis).size();
  Require(size > 0, "needs an axis of static size");
  const bool backwards = s.Flag("reverse");
  const auto shifted = [&](int64_t by) {
    Sizes sizes = s.ShapeOf(x);
    sizes[axis] = by;
    Value* zeros = Filled(s, s.Like(x, 0), sizes);
    if (by == size) return zeros;
    return s.Concat(backwards ? Values{s.Slice(x, axis, by, size), zeros}
                              : Values{zeros, s.Slice(x, axis, 0, size - by)},
                    axis);
  };
  if (s.Flag("exclusive")) x = shifted(1);
  for (int64_t by = 1; by < size; by *= 2) x = s.Call("Add", {x, shifted(by)});
  return {x};
}

}  // namespace

Table ReductionRows() {
  using S = Decomposer&;
  return {
      {Op("ArgMax"), [](S s) { return PlaceOfExtreme(s, "ReduceMax"); }},
      {Op("ArgMin"), [](S s) { return PlaceOfExtreme(s, "ReduceMin"); }},
      {Op("CumSum"), CumSum},
      {Op("GlobalAveragePool"),
       [](S s) { return GlobalPool(s, "ReduceMean"); }},
      {Op("GlobalMaxPool"), [](S s) { return GlobalPool(s, "ReduceMax"); }},
      {Op("Hardmax"), SwapAxisToEnd},
      {Op("LogSoftmax"), SwapAxisToEnd},
      {Op("LogSoftmax"), [](S s) { return Softmax(s, true); }},
      {Op("LpNormalization"), LpNorm},
      {Op("ReduceL1"),
       [](S s) { return Values{Total(s, s.Call("Abs", {s.input(0)}))}; }},
      {Op("ReduceL2"), ReduceL2},
      {Op("ReduceLogSum"),
       [](S s) { return Values{s.Call("Log", {Total(s, s.input(0))})}; }},
      {Op("ReduceLogSumExp"), ReduceLogSumExp},
      {Op("ReduceSumSquare"),
       [](S s) { return Values{Total(s, Squared(s, s.input(0)))}; }},
      {Op("ReduceMax"), ExtremeOfBools},
      {Op("ReduceMax"), [](S s) { return ExtremeByOther(s, "ReduceMin"); }},
      {Op("ReduceMean"), MeanByPool},
      {Op("ReduceMean"), MeanBySum},
      {Op("ReduceMean"), [](S s) { return ByProducts(s, true); }},
      {Op("ReduceMin"), ExtremeOfBools},
      {Op("ReduceMin"), [](S s) { return ExtremeByOther(s, "ReduceMax"); }},
      {Op("ReduceSum"), [](S s) { return ByProducts(s, false); }},
      {Op("Softmax"), SwapAxisToEnd},
      {Op("Softmax"), [](S s) { return Softmax(s, false); }},
  };
}

}  // namespace graphir::legalize
