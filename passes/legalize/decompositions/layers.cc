// Products, convolutions and pools, as their simpler kin.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

Values GemmByMatMul(Decomposer& s) {
  const auto scaled = [&](Value* x, double factor) {
    return factor == 1 ? x : s.Call("Mul", {x, factor});
  };
  const auto operand = [&](size_t i, std::string_view flag) {
    return s.Flag(flag) ? s.Transpose(s[i], {1, 0}) : s[i];
  };
  Value* y =
      scaled(s.Call("MatMul", {operand(0, "transA"), operand(1, "transB")}),
             s.Float("alpha", 1));
  Value* addend = s.node().input(2);
  if (!addend || s.Float("beta", 1) == 0) return {y};
  return {s.Call("Add", {y, scaled(addend, s.Float("beta", 1))})};
}

Values MatMulByGemm(Decomposer& s) {
  if (RankOf(s[0]) < 2 || RankOf(s[1]) != 2) return {};
  Sizes sizes = s.ShapeOf(s[0]);
  Value* rows =
      RankOf(s[0]) == 2
          ? s[0]
          : Reshaped(s, s[0],
                     {Product({sizes.begin(), sizes.end() - 1}), sizes.back()});
  Value* y = s.Call("Gemm", {rows, s[1]});
  sizes.back() = s.SizeOf(s[1], 1);
  return {RankOf(s[0]) == 2 ? y : Reshaped(s, y, sizes)};
}

// A list with an entry for each spatial axis, or two for "pads".
Ints ListOf(Decomposer& s, std::string_view name, int64_t usual) {
  const size_t count = (RankOf(s[0]) - 2) * (name == "pads" ? 2 : 1);
  RequireWellFormed(RankOf(s[0]) > 2);
  Ints list = s.Get(name, Ints(count, usual));
  RequireWellFormed(list.size() == count);
  Require32Bits(list);
  return list;
}

bool IsDilated(Decomposer& s) {
  return std::ranges::max(ListOf(s, "dilations", 1)) > 1;
}

void RequireStatedPads(Decomposer& s) {
  const std::string mode = s.String("auto_pad", "NOTSET");
  Require(mode == "NOTSET" || mode == "VALID",
          "needs its padding to be stated");
  Require(!s.node().attributes().Find("output_shape"),
          "needs its padding to be stated");
}

Value* PaddedImage(Decomposer& s, Value* x, const Ints& pads, Value* fill) {
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  return s.Pad(x, Joined({0, 0}, Ints(pads.begin(), middle)),
               Joined({0, 0}, Ints(middle, pads.end())), fill);
}

// A line is a plane of height 1.
Values OnPlane(Decomposer& s) {
  if (RankOf(s[0]) != 3 || s.node().outputs().size() != 1) return {};
  NodeSpec spec = SpecOf(s.node());
  for (size_t i = 0; i < std::min<size_t>(spec.inputs.size(), 2); ++i)
    spec.inputs[i] = s.Unsqueeze(s[i], {2});
  for (const std::string_view name :
       {"dilations", "kernel_shape", "strides", "output_shape",
        "output_padding", "pads"}) {
    if (!spec.attributes.Find(name)) continue;
    const Ints list = ListOf(s, name, 0);
    spec.attributes.Set(name, name == "pads"
                                  ? Ints{0, list[0], 0, list[1]}
                                  : Ints{name != "output_padding", list[0]});
  }
  return {s.Squeeze(s.Emit(std::move(spec)).front(), {2})};
}

// Each tap in depth is a convolution of planes, with the depth in the batch.
Values ConvOfPlanes(Decomposer& s) {
  constexpr int64_t kMostTaps = 64;
  if (RankOf(s[0]) != 5) return {};
  RequireStatedPads(s);
  const Ints filter = SizesOf(s[1]);
  const Ints result = SizesFrom(s.node().output(0), 1);
  const Ints pads = ListOf(s, "pads", 0);
  const Ints strides = ListOf(s, "strides", 1);
  const Ints dilations = ListOf(s, "dilations", 1);
  if (At(filter, 2) > kMostTaps) return {};
  const Ints from = SizesFrom(s[0], 1);
  const Size batch = s.SizeOf(s[0], 0);
  Value* x = ReshapedFrom(s, s.Transpose(s[0], {0, 2, 1, 3, 4}), 2,
                          {from[1] * from[3] * from[4]});
  x = s.Pad(x, {0, pads[0], 0}, {0, pads[3], 0});
  const Attributes window = {{"group", s.Int("group", 1)},
                             {"pads", Ints{pads[1], pads[2], pads[4], pads[5]}},
                             {"strides", Ints{strides[1], strides[2]}},
                             {"dilations", Ints{dilations[1], dilations[2]}}};
  Values terms;
  for (int64_t tap = 0; tap < filter[2]; ++tap) {
    const int64_t first = tap * dilations[0];
    Value* planes = s.Slice(
        x, 1, first, first + (result[2] - 1) * strides[0] + 1, strides[0]);
    Values inputs = {s.Reshape(planes, {-1, from[1], from[3], from[4]}),
                     s.Squeeze(s.Slice(s[1], 2, tap, tap + 1), {2})};
    if (tap == 0 && s.node().input(2)) inputs.push_back(s[2]);
    terms.push_back(s.Call("Conv", inputs, window));
  }
  Value* y = Reshaped(s, Chained(s, "Add", terms),
                      {batch, result[2], result[1], result[3] * result[4]});
  return {
      ReshapedFrom(s, s.Transpose(y, {0, 2, 1, 3}), 3, {result[3], result[4]})};
}

// Puts `count` zeros after each element of an axis.
Value* Spread(Decomposer& s, Value* x, int64_t axis, int64_t count) {
  if (count == 0) return x;
  Sizes sizes = s.ShapeOf(x);
  Value* rows = Reshaped(s, x,
                         {Product({sizes.begin(), sizes.begin() + axis + 1}), 1,
                          Product({sizes.begin() + axis + 1, sizes.end()})});
  sizes[axis] = sizes[axis] * (count + 1);
  return Reshaped(s, s.Pad(rows, {0, 0, 0}, {0, count, 0}), sizes);
}

// A convolution of the input with zeros between its elements, by the mirrored
// filter.
Values ConvTransposeByConv(Decomposer& s) {
  RequireStatedPads(s);
  const int64_t groups = s.Int("group", 1);
  Ints filter = SizesOf(s[1]);
  const int64_t rank = RankOf(s[0]) - 2;
  RequireWellFormed(std::ssize(filter) == rank + 2 && groups > 0 &&
                    filter[0] % groups == 0);
  const Ints strides = ListOf(s, "strides", 1);
  const Ints dilations = ListOf(s, "dilations", 1);
  const Ints extra = ListOf(s, "output_padding", 0);
  Ints pads = ListOf(s, "pads", 0);
  Value* x = s[0];
  for (int64_t i = 0; i < rank; ++i) {
    RequireWellFormed(strides[i] > 0);
    x = Spread(s, x, i + 2, strides[i] - 1);
    const int64_t reach = (filter[i + 2] - 1) * dilations[i];
    pads[i] = reach - pads[i];
    pads[rank + i] = reach - pads[rank + i] + extra[i] - (strides[i] - 1);
    if (pads[i] >= 0 && pads[rank + i] >= 0) continue;
    x = s.Slice(x, i + 2, std::max<int64_t>(-pads[i], 0),
                pads[rank + i] < 0 ? pads[rank + i] : INT64_MAX);
  }
  for (int64_t& pad : pads) pad = std::max<int64_t>(pad, 0);
  // Mirroring all spatial axes reverses the taps as they lie in memory.
  Value* taps = s.Reshape(s[1], {groups, filter[0] / groups, filter[1], -1});
  taps = s.Slice(s.Transpose(taps, {0, 2, 1, 3}), 3, -1, INT64_MIN, -1);
  filter[0] = groups * std::exchange(filter[1], filter[0] / groups);
  Values inputs = {x, s.Reshape(taps, filter)};
  if (s.node().input(2)) inputs.push_back(s[2]);
  return {
      s.Call("Conv", inputs,
             {{"group", groups}, {"pads", pads}, {"dilations", dilations}})};
}

Values MaxPoolOfPadded(Decomposer& s) {
  const Ints pads = ListOf(s, "pads", 0);
  if (s.node().outputs().size() != 1 || s.Flag("ceil_mode") ||
      std::ranges::count(pads, 0) == std::ssize(pads))
    return {};
  // A dilated window may hold only padding, and the check cannot try each size.
  if (IsDilated(s) && !s[0]->type().is_static()) return {};
  Attributes window = s.node().attributes();
  window.Erase("pads");
  Value* x = FloatInput(s);
  return {s.Call("MaxPool", {PaddedImage(s, x, pads, s.Like(x, -HUGE_VAL))},
                 window)};
}

// A depthwise convolution. Where padding does not count, the same of ones gives
// each window's divisor.
Values AveragePoolByConv(Decomposer& s) {
  RequireStatedPads(s);
  const int64_t channels = DimOf(s[0], 1).size();
  if (channels <= 0 || s.Flag("ceil_mode")) return {};
  // With a stride, ONNX Runtime pools an input that is shorter than the window,
  // and its Conv fails on that.
  const Ints strides = ListOf(s, "strides", 1);
  for (int64_t i = 0; i < std::ssize(strides); ++i) {
    Require(strides[i] == 1 || DimOf(s[0], i + 2).is_static(),
            "needs a static size where it has a stride");
  }
  Ints sizes = ListOf(s, "kernel_shape", 0);
  const int64_t taps = CountElements(sizes).value_or(0);
  RequireWellFormed(taps > 0);
  s.RequireRoom(static_cast<double>(channels) * static_cast<double>(taps));
  sizes.insert(sizes.begin(), {channels, 1});
  const Ints pads = ListOf(s, "pads", 0);
  const auto means = [&](Value* x, int64_t groups) {
    sizes.front() = groups;
    Value* filter = s.Constant(Tensor::FromDoubles(
        ElementOf(x), sizes,
        std::vector(groups * taps, 1 / static_cast<double>(taps))));
    return s.Call("Conv", {x, filter},
                  {{"group", groups},
                   {"pads", pads},
                   {"strides", strides},
                   {"dilations", ListOf(s, "dilations", 1)}});
  };
  Value* y = means(s[0], channels);
  if (s.Flag("count_include_pad") ||
      std::ranges::count(pads, 0) == std::ssize(pads))
    return {y};
  Value* shares =
      means(Filled(s, s.Like(y, 1), Joined({1, 1}, s.ShapeOf(s[0], 2))), 1);
  // A dilated window may hold only padding, and then gives 0.
  if (IsDilated(s))
    shares = s.Call("Max", {shares, 0.5 / static_cast<double>(taps)});
  return {s.Call("Div", {y, shares})};
}

Values ConvThenActivation(Decomposer& s) {
  if (s.String("activation", "") != "Relu" || s.node().input(3)) return {};
  NodeSpec spec = SpecOf(s.node());
  spec.attributes.Erase("activation");
  return {s.Call("Relu", {s.Call("Conv", spec.inputs, spec.attributes)})};
}

}  // namespace

Table LayerRows() {
  return {{Op("AveragePool"), OnPlane},
          {Op("AveragePool"), AveragePoolByConv},
          {ops::kConv, OnPlane},
          {ops::kConv, ConvOfPlanes},
          {ops::kConvTranspose, OnPlane},
          {ops::kConvTranspose, ConvTransposeByConv},
          {ops::kGemm, GemmByMatMul},
          {ops::kMatMul, MatMulByGemm},
          {Op("MaxPool"), OnPlane},
          {Op("MaxPool"), MaxPoolOfPadded},
          {ort::kFusedConv, ConvThenActivation}};
}

}  // namespace graphir::legalize
