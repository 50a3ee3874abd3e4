#include "lib/targets/circle/lowerings/window.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace graphir::circle::lowering {
namespace {

constexpr size_t kLineRank = 3;
constexpr size_t kVolumeRank = 5;

Value* MoveAxis(const Writer& w, Value* x, int64_t from, int64_t to) {
  const Ints sizes = OpenSizesOf(x);
  const Ints order = OrderMoving(std::ssize(sizes), from, to);
  return w.Call("TRANSPOSE", {x, w.Int32s(order)},
                TypeLike(x, Permuted(sizes, order)));
}

Ints WithHeight(Ints sizes) {
  if (sizes.size() == kLineRank) sizes.insert(sizes.begin() + 1, 1);
  return sizes;
}

void RequireImageRank(size_t rank) {
  Require(rank >= kLineRank && rank <= kVolumeRank,
          "needs one, two or three spatial axes");
}

}  // namespace

Ints ImageSizesOf(const Value* x) {
  const Ints sizes = OpenSizesOf(x);
  return !sizes.empty() && sizes.front() < 0 ? sizes : SizesOf(x);
}

bool Slide::is_same() const {
  return output == (input + stride - 1) / stride &&
         before == std::max<int64_t>(before + overhang(), 0) / 2;
}

Window ReadStatedWindow(Writer& w, const Ints& kernel) {
  const Ints input = ImageSizesOf(w.input(0));
  const Ints output = ImageSizesOf(w.node().output(0));
  RequireImageRank(input.size());
  const size_t rank = input.size() - 2;
  const Ints strides = w.Get<Ints>("strides", Ints(rank, 1));
  const Ints dilations = w.Get<Ints>("dilations", Ints(rank, 1));
  const Ints pads = w.Get<Ints>("pads", Ints(2 * rank));
  Window window(rank == 1 ? 1 : 0);
  for (size_t i = 0; i < rank; ++i) {
    const Slide slide = {input[i + 2],      At(output, i + 2), At(kernel, i),
                         At(strides, i),    At(dilations, i),  At(pads, i),
                         At(pads, rank + i)};
    // Within these bounds no sum of products overflows.
    for (const int64_t number :
         {slide.input, slide.output, slide.taps, slide.stride, slide.dilation})
      RequireWellFormed(number > 0 && number < INT32_MAX);
    for (const int64_t number : {slide.before, slide.after})
      RequireWellFormed(number >= 0 && number < INT32_MAX);
    window.push_back(slide);
  }
  return window;
}

Window ReadWindow(Writer& w, const Ints& kernel) {
  Window window = ReadStatedWindow(w, kernel);
  const std::string mode = w.String("auto_pad", "NOTSET");
  for (Slide& slide : window) {
    if (mode != "NOTSET") slide.before = slide.after = 0;
    if (mode.starts_with("SAME")) {
      const int64_t total = std::max<int64_t>(slide.overhang(), 0);
      slide.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
      slide.after = total - slide.before;
    }
    RequireWellFormed(slide.overhang() > -slide.stride);
  }
  return window;
}

Value* ToChannelsLast(const Writer& w, Value* x) {
  RequireImageRank(RankOf(x));
  x = MoveAxis(w, x, 1, RankOf(x) - 1);
  return w.Reshape(x, WithHeight(ImageSizesOf(x)));
}

Value* FromChannelsLast(const Writer& w, Value* y) {
  Ints sizes = ImageSizesOf(y);
  if (w.result_type().rank() == kLineRank) sizes.erase(sizes.begin() + 1);
  return MoveAxis(w, w.Reshape(y, sizes), std::ssize(sizes) - 1, 1);
}

Ints ResultWithChannelsLast(const Writer& w) {
  Ints sizes = ImageSizesOf(w.node().output(0));
  RequireImageRank(sizes.size());
  std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  return WithHeight(sizes);
}

Attributes OptionsOf(const Window& window) {
  const std::string_view letters = window.size() == 2 ? "hw" : "dhw";
  Attributes options;
  for (size_t i = 0; i < window.size(); ++i) {
    const std::string_view axis = letters.substr(i, 1);
    options.Set(absl::StrCat("stride_", axis), window[i].stride);
    if (window[i].dilation != 1)
      options.Set(absl::StrCat("dilation_", axis, "_factor"),
                  window[i].dilation);
  }
  return options;
}

bool IsSame(const Window& window) {
  return std::ranges::all_of(window, &Slide::is_same);
}

Value* PadForValid(const Writer& w, Value* x, const Window& window,
                   Value* fill) {
  Ints before(window.size() + 2);
  Ints after = before;
  for (size_t i = 0; i < window.size(); ++i) {
    before[i + 1] = window[i].before;
    after[i + 1] = std::max<int64_t>(window[i].overhang(), 0);
  }
  return w.Pad(x, before, after, fill);
}

}  // namespace graphir::circle::lowering
