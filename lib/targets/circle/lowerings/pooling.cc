// Pooling, and the other operators on images that have no weights.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "graphir/ops/standard.h"
#include "lib/targets/circle/lowerings/window.h"

namespace graphir::circle::lowering {
namespace {

bool HasBuiltin(const Window& window) {
  return window.size() == 2 && window[0].dilation == 1 &&
         window[1].dilation == 1;
}

Value* Pool(const Writer& w, std::string_view builtin, Value* x,
            const Window& window, Value* fill) {
  Attributes options = OptionsOf(window);
  options.Set("filter_height", window[0].taps);
  options.Set("filter_width", window[1].taps);
  if (!IsSame(window)) {
    x = PadForValid(w, x, window, fill);
    options.Set("padding", "VALID");
  }
  return w.Call(builtin, {x}, TypeLike(x, ResultWithChannelsLast(w)),
                std::move(options));
}

// One axis after another, with a slice for each tap.
Value* PoolBySlices(const Writer& w, std::string_view combine, Value* x,
                    const Window& window, Value* fill) {
  constexpr int64_t kMostTaps = 1024;
  x = PadForValid(w, x, window, fill);
  for (size_t i = 0; i < window.size(); ++i) {
    const Slide& slide = window[i];
    Require(slide.taps <= kMostTaps, "needs a smaller window");
    w.RequireRoom(0, 2.0 * slide.taps);
    Value* total = nullptr;
    for (int64_t tap = 0; tap < slide.taps; ++tap) {
      Value* part =
          w.Slice(x, i + 1, tap * slide.dilation, slide.output, slide.stride);
      total = total ? w.Map(combine, {total, part}) : part;
    }
    x = total;
  }
  return x;
}

Window ReadPoolWindow(Writer& w) {
  w.Ignore("ceil_mode");  // The result's shape tells.
  return ReadWindow(w, w.Get<Ints>("kernel_shape", {}));
}

// Whether zeros may stand for the padding. XNNPACK takes PAD, but not PADV2.
bool PadsRectified(const Writer& w, const Window& window) {
  const Node* source = w.input(0)->producer();
  return source && source->op() == ops::kRelu &&
         std::ranges::all_of(window, [](const Slide& slide) {
           return std::max(slide.before, slide.overhang()) < slide.taps;
         });
}

Values LowerMaxPool(Writer& w) {
  Require(w.node().outputs().size() <= 1,
          "needs the indices of the maxima, which Circle lacks");
  w.Ignore("storage_order");
  const Window window = ReadPoolWindow(w);
  Value* x = w.Cast(ToChannelsLast(w, w.input(0)), ElementType::kF32);
  Value* fill = w.Number(x, -HUGE_VAL);
  Value* y = HasBuiltin(window)
                 ? Pool(w, "MAX_POOL_2D", x, window,
                        PadsRectified(w, window) ? nullptr : fill)
                 : PoolBySlices(w, "MAXIMUM", x, window, fill);
  RequireWellFormed(HoldsEvery(ElementType::kF32, ElementOf(w.input(0))) ||
                    BitWidth(ElementOf(w.input(0))) == 8);
  return {FromChannelsLast(w, w.Cast(y, ElementOf(w.input(0))))};
}

// How many taps of window `index` lie on the input, or on its stated padding.
double CountTaps(const Slide& slide, int64_t index, bool with_padding) {
  const int64_t start = index * slide.stride - slide.before;
  const auto taps_before = [&](int64_t place) {
    return std::clamp<int64_t>(
        (place - start + slide.dilation - 1) / slide.dilation, 0, slide.taps);
  };
  return static_cast<double>(with_padding
                                 ? taps_before(slide.input + slide.after)
                                 : taps_before(slide.input) - taps_before(0));
}

// AVERAGE_POOL_2D leaves its own padding out of the divisor, but counts what a
// PAD has added. Where ONNX divides otherwise, a factor per place corrects it.
Values LowerAveragePool(Writer& w) {
  const bool with_padding = w.Flag("count_include_pad");
  const Window window = ReadPoolWindow(w);
  Value* x = ToChannelsLast(w, w.input(0));
  Value* y = HasBuiltin(window) ? Pool(w, "AVERAGE_POOL_2D", x, window, nullptr)
                                : PoolBySlices(w, "ADD", x, window, nullptr);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Slide& slide = window[axis];
    std::vector<double> factors;
    for (const int64_t i : w.Positions(slide.output)) {
      const double divisor = !HasBuiltin(window) ? 1
                             : IsSame(window) ? CountTaps(slide, i, false)
                                              : static_cast<double>(slide.taps);
      factors.push_back(divisor /
                        std::max(CountTaps(slide, i, with_padding), 1.0));
    }
    if (std::ranges::count(factors, 1) == slide.output) continue;
    Ints shape(window.size() + 1 - axis, 1);
    shape.front() = slide.output;
    y = w.Map(
        "MUL",
        {y, w.Constant(Tensor::FromDoubles(ElementOf(y), shape, factors))});
  }
  return {FromChannelsLast(w, y)};
}

Value* OnImage(const Writer& w, std::string_view builtin, Value* x,
               Attributes options) {
  Require(RankOf(w.input(0)) == 4, "needs two spatial axes");
  return FromChannelsLast(
      w, w.Call(builtin, {x}, TypeLike(x, ResultWithChannelsLast(w)),
                std::move(options)));
}

// Circle's alpha scales the sum, and ONNX's the mean.
Values LowerLrn(Writer& w) {
  const int64_t size = w.Int("size", 0);
  Require(size > 0 && size % 2 == 1, "needs an odd size");
  return {
      OnImage(w, "LOCAL_RESPONSE_NORMALIZATION", ToChannelsLast(w, w.input(0)),
              {{"radius", size / 2},
               {"bias", w.Float("bias", 1)},
               {"alpha", w.Float("alpha", 1e-4F) / static_cast<float>(size)},
               {"beta", w.Float("beta", 0.75F)}})};
}

// The builtins have the order DCR. For CRD the channels are shuffled.
Values MoveBlocks(Writer& w, bool to_space) {
  const int64_t block = w.Int("blocksize", 0);
  const std::string mode = w.String("mode", "DCR");
  RequireWellFormed(block > 0 &&
                    (mode == "DCR" || (mode == "CRD" && to_space)));
  Value* x = ToChannelsLast(w, w.input(0));
  if (mode == "CRD") {
    const int64_t channels = At(ImageSizesOf(w.node().output(0)), 1);
    RequireWellFormed(Product({channels, block, block}) ==
                      ImageSizesOf(x).back());
    Ints sources = w.Positions(ImageSizesOf(x).back());
    for (int64_t& i : sources) i = i % channels * block * block + i / channels;
    x = w.Gather(x, w.Int32s(sources), RankOf(x) - 1);
  }
  return {OnImage(w, to_space ? "DEPTH_TO_SPACE" : "SPACE_TO_DEPTH", x,
                  {{"block_size", block}})};
}

}  // namespace

Table PoolingRows() {
  return {
      {"AveragePool", LowerAveragePool},
      {"DepthToSpace", [](Writer& w) { return MoveBlocks(w, true); }},
      {"LRN", LowerLrn},
      {"MaxPool", LowerMaxPool},
      {"SpaceToDepth", [](Writer& w) { return MoveBlocks(w, false); }},
  };
}

}  // namespace graphir::circle::lowering
