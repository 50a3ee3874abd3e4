// Resize: a builtin where one samples the same places, and otherwise weighted
// gathers along one axis after another.

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "graphir/pass/resampling.h"
#include "lib/targets/circle/lowerings/window.h"

namespace graphir::circle::lowering {
namespace {

// The version that half_pixel_centers needs, in both builtins.
constexpr int kHalfPixelVersion = 3;

bool RepeatsEachElement(const Writer& w, const Resampling& method,
                        const Stretch& stretch) {
  if (stretch.to % stretch.from != 0) return false;
  Ints repeated = Iota(stretch.to);
  for (int64_t& source : repeated) source /= stretch.to / stretch.from;
  return TapsOf(method, stretch, w).front().sources == repeated;
}

Value* Interpolate(const Writer& w, Value* x, size_t axis,
                   const Resampling& method, const Stretch& stretch) {
  Ints shape(RankOf(x) - axis, 1);
  shape.front() = stretch.to;
  Value* sum = nullptr;
  for (const Tap& tap : TapsOf(method, stretch, w)) {
    Value* term = w.Gather(x, w.Int32s(tap.sources), axis);
    if (tap.weights.empty()) return term;
    term = w.Map("MUL", {term, w.Constant(Tensor::FromDoubles(
                                   ElementOf(x), shape, tap.weights))});
    sum = sum ? w.Map("ADD", {sum, term}) : term;
  }
  return sum;
}

// Null if none serves. `x` is an image with its channels last.
Value* ByBuiltin(const Writer& w, Value* x, const Resampling& method,
                 const Stretch& height, const Stretch& width) {
  const auto both = [&](const auto& holds) {
    return holds(height) && holds(width);
  };
  const std::string& transform = method.transform;
  const bool is_nearest = method.mode == "nearest";
  bool centres = false;
  if (is_nearest) {
    if (!both(
            [&](const Stretch& s) { return RepeatsEachElement(w, method, s); }))
      return nullptr;
    // Without it the kernel's rounding errors can pick the element before.
    centres = !both([](const Stretch& s) {
      return std::has_single_bit(static_cast<uint64_t>(s.to / s.from));
    });
  } else {
    centres = transform == "half_pixel" ||
              transform == "half_pixel_symmetric" ||
              transform == "pytorch_half_pixel";
    const bool corners = transform == "align_corners";
    if (method.mode != "linear" ||
        (!centres && !corners && transform != "asymmetric") ||
        !both([&](const Stretch& s) {
          return (corners || s.fits_sizes()) && (s.to > 1 || s.from == 1) &&
                 (!method.antialias || s.times >= s.per);
        }))
      return nullptr;
  }
  Attributes options;
  if (centres) options.Set("half_pixel_centers", 1);
  if (!is_nearest && transform == "align_corners")
    options.Set("align_corners", 1);
  const Ints sizes = OpenSizesOf(x);
  return w.Call(is_nearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR",
                {x, w.Int32s({height.to, width.to})},
                TypeLike(x, {sizes.front(), height.to, width.to, sizes.back()}),
                std::move(options), centres ? kHalfPixelVersion : 1);
}

Value* Resized(const Writer& w, Value* x, const Resampling& method,
               const std::vector<Stretch>& stretches) {
  if (stretches.size() == 4 && !stretches[0].changes() &&
      !stretches[3].changes() && ElementOf(x) == ElementType::kF32) {
    if (Value* y = ByBuiltin(w, x, method, stretches[1], stretches[2]))
      return y;
  }
  for (size_t axis = 0; axis < stretches.size(); ++axis) {
    if (stretches[axis].changes())
      x = Interpolate(w, x, axis, method, stretches[axis]);
  }
  return x;
}

Values LowerResize(Writer& w) {
  Value* x = w.input(0);
  const Resampling method = ReadResampling(w);
  std::vector<Stretch> stretches = method.stretches;
  // ONNX Runtime copies it, even at a scale such as 1.2.
  if (ImageSizesOf(x) == ImageSizesOf(w.node().output(0))) return {x};
  const size_t rank = stretches.size();
  if (rank < 3 || rank > 4 || stretches[1].changes())
    return {Resized(w, x, method, stretches)};
  std::rotate(stretches.begin() + 1, stretches.begin() + 2, stretches.end());
  if (rank == 3) stretches.insert(stretches.begin() + 1, {1, 1});
  return {
      FromChannelsLast(w, Resized(w, ToChannelsLast(w, x), method, stretches))};
}

}  // namespace

Table ResizeRows() { return {{"Resize", LowerResize}}; }

}  // namespace graphir::circle::lowering
