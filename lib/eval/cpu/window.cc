#include "lib/eval/cpu/window.h"

#include <algorithm>
#include <string>
#include <string_view>

namespace graphir::cpu {
namespace {

// Below this, a sum of a few products of two sizes cannot overflow.
constexpr int64_t kSizeLimit = int64_t{1} << 30;

enum class Padding { kExplicit, kValid, kSameUpper, kSameLower };

bool IsSame(Padding padding) {
  return padding == Padding::kSameUpper || padding == Padding::kSameLower;
}

Ints Checked(std::string_view name, Ints sizes, size_t count, int64_t least) {
  Require(sizes.size() == count, name, " has ", sizes.size(),
          " entries, but needs ", count);
  for (const int64_t size : sizes) {
    Require(size >= least, name, " holds ", size, ", which is less than ",
            least);
    if (size >= kSizeLimit) Unsupported("a size of ", size, " in ", name);
  }
  return sizes;
}

// The least that an entry may be is also its default.
Ints SizesAttribute(const Args& args, std::string_view name, size_t count,
                    int64_t least) {
  return Checked(name, args.Get<Ints>(name, Ints(count, least)), count, least);
}

Padding ReadPadding(const Args& args) {
  const std::string name = args.String("auto_pad", "NOTSET");
  if (name == "NOTSET" || name.empty()) return Padding::kExplicit;
  Require(std::ranges::all_of(args.Get<Ints>("pads", Ints()),
                              [](int64_t pad) { return pad == 0; }),
          "it has both pads and auto_pad");
  if (name == "VALID") return Padding::kValid;
  if (name == "SAME_UPPER") return Padding::kSameUpper;
  if (name == "SAME_LOWER") return Padding::kSameLower;
  Unsupported("auto_pad=", name);
}

// The sizes of `x` become both `image` and `places`; the caller replaces one.
Window ReadWindow(const Args& args, const Tensor& x, const Ints& taps) {
  const size_t rank = SpatialDims(x).size();
  const Ints sizes = Checked("the input's shape", SpatialDims(x), rank, 0);
  Checked("kernel_shape", taps, rank, 1);
  const Ints strides = SizesAttribute(args, "strides", rank, 1);
  const Ints dilations = SizesAttribute(args, "dilations", rank, 1);
  const Ints pads = SizesAttribute(args, "pads", 2 * rank, 0);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.push_back({.image = sizes[i],
                      .places = sizes[i],
                      .taps = taps[i],
                      .stride = strides[i],
                      .dilation = dilations[i],
                      .pad_before = pads[i],
                      .pad_after = pads[rank + i]});
  }
  return window;
}

// Pads so that the last place ends where the padding does, if any is needed.
void PadToFit(WindowAxis& axis, Padding padding, int64_t extra = 0) {
  const int64_t total = std::max<int64_t>(
      (axis.places - 1) * axis.stride + axis.extent() + extra - axis.image, 0);
  axis.pad_before =
      padding == Padding::kSameUpper ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

}  // namespace

Window SlidingWindow(const Args& args, const Tensor& x, const Ints& taps,
                     bool ceil_mode) {
  Window window = ReadWindow(args, x, taps);
  const Padding padding = ReadPadding(args);
  for (WindowAxis& axis : window) {
    if (IsSame(padding)) {
      axis.places = (axis.image + axis.stride - 1) / axis.stride;
      PadToFit(axis, padding);
      continue;
    }
    const int64_t padded = axis.image + axis.pad_before + axis.pad_after;
    const int64_t travel =
        padded - axis.extent() + (ceil_mode ? axis.stride - 1 : 0);
    Require(travel >= 0, "a window of ", axis.extent(),
            " does not fit a padded size of ", padded);
    axis.places = travel / axis.stride + 1;
    if (ceil_mode && axis.Position(axis.places - 1, 0) >= axis.image)
      --axis.places;
    // The specification leaves out a window that overhangs; runtimes keep it.
    if (padding == Padding::kValid && axis.overhangs())
      Unsupported("ceil_mode with auto_pad=VALID");
  }
  return window;
}

Window TransposedWindow(const Args& args, const Tensor& x, const Ints& taps) {
  Window window = ReadWindow(args, x, taps);
  const Padding padding = ReadPadding(args);
  const Ints extra = SizesAttribute(args, "output_padding", window.size(), 0);
  Ints shape = args.Get<Ints>("output_shape", Ints());
  // Some exporters include the batch and the channels.
  if (shape.size() == x.rank()) shape.erase(shape.begin(), shape.begin() + 2);
  if (!shape.empty()) Checked("output_shape", shape, window.size(), 0);
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    const int64_t full =
        (axis.places - 1) * axis.stride + axis.extent() + extra[i];
    if (shape.empty() && !IsSame(padding)) {
      axis.image = full - axis.pad_before - axis.pad_after;
      Require(axis.image >= 0, "its pads exceed its result");
      continue;
    }
    // The specification would pad by a negative amount. ONNX Runtime instead
    // stops at the full result, or fills a stated shape up at the end.
    axis.image =
        shape.empty() ? std::min(axis.places * axis.stride, full) : shape[i];
    // Opset 1 describes the opposite split, but runtimes use this one for all.
    PadToFit(axis, padding, extra[i]);
  }
  return window;
}

Ints SpatialDims(const Tensor& tensor) {
  Require(tensor.rank() > 2, "expected a rank of at least 3, found ",
          tensor.type());
  return {tensor.dims().begin() + 2, tensor.dims().end()};
}

Ints DimsOf(const Window& window, int64_t WindowAxis::* size, Ints leading) {
  for (const WindowAxis& axis : window) leading.push_back(axis.*size);
  return leading;
}

Steps StepsWithin(int64_t start, int64_t step, int64_t count, int64_t size) {
  const auto steps_below = [&](int64_t bound) {
    return std::clamp<int64_t>((bound - start + step - 1) / step, 0, count);
  };
  return {steps_below(0), steps_below(size) - steps_below(0)};
}

}  // namespace graphir::cpu
