// Conv and ConvTranspose. Their filters are rearranged by ordinary operators,
// which constant folding then removes.

#include <algorithm>
#include <string>
#include <utility>

#include "lib/targets/circle/lowerings/window.h"

namespace graphir::circle::lowering {
namespace {

constexpr int kDilatedDepthwiseVersion = 2;
constexpr int kGroupedVersion = 6;
constexpr int kBiasedTransposeVersion = 3;

Ints KernelOf(Writer& w) {
  w.Ignore("kernel_shape");
  const Ints filter = SizesOf(w.input(1));
  RequireWellFormed(filter.size() > 2 &&
                    std::ssize(filter) == RankOf(w.input(0)));
  return {filter.begin() + 2, filter.end()};
}

// In ONNX's order, with an axis for each of the window's.
Value* FilterFor(const Writer& w, const Window& window) {
  Ints sizes = SizesOf(w.input(1));
  sizes.resize(2);
  for (const Slide& slide : window) sizes.push_back(slide.taps);
  return w.Reshape(w.input(1), sizes);
}

// Zeros if the node has no bias, as CONV_2D requires one.
Value* BiasOf(const Writer& w) {
  const Ints channels = {At(w.open_result_sizes(), 1)};
  Value* given = w.node().input(2);
  return given ? w.Reshape(given, channels)
               : w.Broadcast(w.Number(w.input(0), 0), channels);
}

struct Group {
  Value* x;
  Value* filter;
  Value* bias;
  Type result;
};

// Each group becomes an operator of its own. Only CONV_2D has groups, and ONE's
// runtimes compute those wrongly.
Value* ByGroups(const Writer& w, int64_t count, Value* x, Value* filter,
                Ints sizes, const std::function<Value*(const Group&)>& write) {
  w.RequireRoom(0, 2.0 * count);
  const size_t channels = sizes.size() - 1;
  const Values inputs = w.Split(x, channels, count);
  const Values filters = w.Split(filter, 0, count);
  const Values biases = w.Split(BiasOf(w), 0, count);
  sizes.back() /= count;
  Values results;
  for (int64_t i = 0; i < count; ++i) {
    results.push_back(
        write({inputs[i], filters[i], biases[i], TypeLike(x, sizes)}));
  }
  return w.Concat(std::move(results), channels);
}

Value* Depthwise(const Writer& w, Value* x, const Window& window,
                 Attributes options) {
  const Ints sizes = ResultWithChannelsLast(w);
  options.Set("depth_multiplier", sizes.back() / ImageSizesOf(x).back());
  const bool is_dilated = window[0].dilation != 1 || window[1].dilation != 1;
  return w.Call("DEPTHWISE_CONV_2D",
                {x, w.Transpose(FilterFor(w, window), {1, 2, 3, 0}), BiasOf(w)},
                TypeLike(x, sizes), std::move(options),
                is_dilated ? kDilatedDepthwiseVersion : 1);
}

Values Convolve(Writer& w, bool keeps_groups) {
  const Window window = ReadWindow(w, KernelOf(w));
  const int64_t groups = w.Int("group", 1);
  const Ints filter = SizesOf(w.input(1));
  RequireWellFormed(groups > 0 && filter[0] % groups == 0 && filter[1] > 0 &&
                    Product({filter[1], groups}) ==
                        ImageSizesOf(w.input(0))[1]);
  Value* x = ToChannelsLast(w, w.input(0));
  Attributes options = OptionsOf(window);
  if (!IsSame(window)) {
    x = PadForValid(w, x, window);
    options.Set("padding", "VALID");
  }
  const bool is_plane = window.size() == 2;
  if (is_plane && groups > 1 && filter[1] == 1)
    return {FromChannelsLast(w, Depthwise(w, x, window, std::move(options)))};

  const Ints order = is_plane ? Ints{0, 2, 3, 1} : Ints{2, 3, 4, 1, 0};
  const int64_t count = is_plane && keeps_groups ? 1 : groups;
  const auto write = [&](const Group& group) {
    return w.Call(is_plane ? "CONV_2D" : "CONV_3D",
                  {group.x, w.Transpose(group.filter, order), group.bias},
                  group.result, options, count < groups ? kGroupedVersion : 1);
  };
  return {FromChannelsLast(w, ByGroups(w, count, x, FilterFor(w, window),
                                       ResultWithChannelsLast(w), write))};
}

// `before` is what is cropped from the front of the whole result.
Window ReadTransposedWindow(Writer& w) {
  const Ints kernel = KernelOf(w);
  Window window = ReadStatedWindow(w, kernel);
  const std::string mode = w.String("auto_pad", "NOTSET");
  const bool is_sized = !w.Get<Ints>("output_shape", {}).empty();
  Ints extra = w.Get<Ints>("output_padding", Ints(kernel.size()));
  RequireWellFormed(extra.size() == kernel.size());
  extra.insert(extra.begin(), window.size() - extra.size(), 0);
  for (size_t i = 0; i < window.size(); ++i) {
    Slide& slide = window[i];
    RequireWellFormed(extra[i] >= 0 && extra[i] < INT32_MAX);
    if (mode == "VALID") slide.before = 0;
    if (!is_sized && !mode.starts_with("SAME")) continue;
    const int64_t total =
        std::max<int64_t>((slide.input - 1) * slide.stride + slide.extent() +
                              extra[i] - slide.output,
                          0);
    slide.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  return window;
}

// TRANSPOSE_CONV has no dilation, so zeros go between the taps. More go behind
// them until the whole result reaches as far as the wanted one.
Value* Widened(const Writer& w, Value* filter, size_t axis, Slide& slide) {
  Ints sizes = SizesOf(filter);
  if (slide.dilation != 1) {
    filter = w.Reshape(
        filter, {Product(sizes, 0, axis + 1), 1, Product(sizes, axis + 1)});
    filter = w.Pad(filter, {0, 0, 0}, {0, slide.dilation - 1, 0});
    sizes[axis] *= slide.dilation;
    filter = w.Reshape(filter, sizes);
  }
  slide.taps = std::max(slide.extent(), slide.before + slide.output -
                                            (slide.input - 1) * slide.stride);
  slide.dilation = 1;
  Ints after(sizes.size());
  after[axis] = slide.taps - sizes[axis];
  return w.Pad(filter, Ints(sizes.size()), after);
}

Values LowerConvTranspose(Writer& w) {
  Window window = ReadTransposedWindow(w);
  RequireWellFormed(SizesOf(w.input(1))[0] == ImageSizesOf(w.input(0))[1]);
  Value* filter = FilterFor(w, window);
  for (size_t i = 0; i < window.size(); ++i)
    filter = Widened(w, filter, i + 2, window[i]);

  Attributes options = OptionsOf(window);
  Ints sizes = ResultWithChannelsLast(w);
  Ints before(sizes.size());
  Ints after(sizes.size());
  if (!std::ranges::all_of(window, [](const Slide& slide) {
        return slide.output == slide.input * slide.stride &&
               slide.before == (slide.taps - slide.stride) / 2;
      })) {
    options.Set("padding", "VALID");
    for (size_t i = 0; i < window.size(); ++i) {
      const Slide& slide = window[i];
      sizes[i + 1] = (slide.input - 1) * slide.stride + slide.taps;
      before[i + 1] = -slide.before;
      after[i + 1] = slide.output + slide.before - sizes[i + 1];
    }
  }

  const bool is_plane = window.size() == 2;
  const Ints order = is_plane ? Ints{1, 2, 3, 0} : Ints{2, 3, 4, 1, 0};
  const auto write = [&](const Group& group) {
    Ints shape = sizes;
    shape.back() = group.result.dims().back().size();
    const auto batch = [&](size_t) { return w.Measure(group.x, 0, 1); };
    return w.Call(is_plane ? "TRANSPOSE_CONV" : "CONV_3D_TRANSPOSE",
                  {w.SizeList(shape, batch), w.Transpose(group.filter, order),
                   group.x, group.bias},
                  group.result, options,
                  is_plane ? kBiasedTransposeVersion : 1);
  };
  Value* whole = ByGroups(w, w.Int("group", 1), ToChannelsLast(w, w.input(0)),
                          filter, sizes, write);
  return {FromChannelsLast(w, w.Pad(whole, before, after))};
}

}  // namespace

Values LowerConvWithGroups(Writer& w) { return Convolve(w, true); }

Table ConvolutionRows() {
  return {{"Conv", [](Writer& w) { return Convolve(w, false); }},
          {"ConvTranspose", LowerConvTranspose}};
}

}  // namespace graphir::circle::lowering
