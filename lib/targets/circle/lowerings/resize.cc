// Resize: a builtin where one samples the same places, and otherwise weighted
// gathers along one axis after another.

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <utility>

#include "lib/targets/circle/lowerings/window.h"

namespace graphir::circle::lowering {
namespace {

// The version that half_pixel_centers needs, in both builtins.
constexpr int kHalfPixelVersion = 3;

struct Method {
  std::string mode;
  std::string transform;
  std::string rounding;
  double cubic_coefficient;
  bool excludes_outside;
  bool antialias;
};

// The scale is `times` / `per`, so that one from sizes stays exact.
struct Stretch {
  int64_t from;
  int64_t to;
  double times = 1;
  double per = 1;

  bool changes() const { return from != to || times != per; }
  bool fits_sizes() const {
    return times * static_cast<double>(from) == per * static_cast<double>(to);
  }
};

Method ReadMethod(Writer& w) {
  w.Ignore("extrapolation_value");
  return {w.String("mode", "nearest"),
          w.String("coordinate_transformation_mode", "half_pixel"),
          w.String("nearest_mode", "round_prefer_floor"),
          w.Float("cubic_coeff_a", -0.75F),
          w.Flag("exclude_outside"),
          w.Flag("antialias")};
}

std::vector<Stretch> ReadStretches(Writer& w) {
  const Ints from = SizesOf(w.input(0));
  const Ints to = w.result_sizes();
  RequireWellFormed(Product(from) > 0 && Product(to) > 0);
  std::vector<Stretch> all;
  for (size_t i = 0; i < from.size(); ++i) all.push_back({from[i], At(to, i)});
  const Ints axes = w.Get<Ints>("axes", Iota(std::ssize(from)));
  const bool by_sizes = w.node().input(3) != nullptr;
  const Tensor given = w.Known(by_sizes ? 3 : 2);
  RequireWellFormed(given.num_elements() == std::ssize(axes) && !axes.empty());
  std::vector<Stretch> named;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    Stretch stretch = all[w.Axis(axes[i])];
    stretch.times = given.DoubleAt(i);
    stretch.per = by_sizes ? static_cast<double>(stretch.from) : 1;
    RequireWellFormed(stretch.times > 0 && std::isfinite(stretch.times));
    named.push_back(stretch);
  }
  const std::string policy = w.String("keep_aspect_ratio_policy", "stretch");
  const auto [least, most] = std::ranges::minmax(
      named, {}, [](const Stretch& each) { return each.times / each.per; });
  for (size_t i = 0; i < axes.size(); ++i) {
    const Stretch& model = !by_sizes || policy == "stretch" ? named[i]
                           : policy == "not_larger"         ? least
                                                            : most;
    all[w.Axis(axes[i])].times = model.times;
    all[w.Axis(axes[i])].per = model.per;
  }
  return all;
}

// Where element `index` of the result lies in the input.
double PlaceOf(const Method& method, const Stretch& stretch, int64_t index) {
  const auto from = static_cast<double>(stretch.from);
  const auto to = static_cast<double>(stretch.to);
  const auto i = static_cast<double>(index);
  // A scale is a float, and the nearest element depends on dividing as one.
  const auto back = [&](double place) {
    place = place * stretch.per / stretch.times;
    return method.mode == "nearest" && stretch.per == 1
               ? RoundTo(ElementType::kF32, place)
               : place;
  };
  const std::string& transform = method.transform;
  if (transform == "asymmetric") return back(i);
  if (transform == "align_corners")
    return to == 1 ? 0 : i * (from - 1) / (to - 1);
  const double centre = back(i + 0.5) - 0.5;
  if (transform == "half_pixel") return centre;
  if (transform == "pytorch_half_pixel") return to == 1 ? 0 : centre;
  if (transform == "half_pixel_symmetric")
    return centre + (from - back(to)) / 2;
  Refuse("needs the mode ", transform, ", which Circle lacks");
}

Ints NearestSources(const Method& method, const Stretch& stretch) {
  const std::string& rounding = method.rounding;
  Ints sources = Iota(stretch.to);
  for (int64_t& source : sources) {
    const double place = PlaceOf(method, stretch, source);
    const double nearest = rounding == "floor"  ? std::floor(place)
                           : rounding == "ceil" ? std::ceil(place)
                           : rounding == "round_prefer_ceil"
                               ? std::floor(place + 0.5)
                               : std::ceil(place - 0.5);
    source = static_cast<int64_t>(
        std::clamp(nearest, 0.0, static_cast<double>(stretch.from - 1)));
  }
  return sources;
}

bool RepeatsEachElement(const Method& method, const Stretch& stretch) {
  if (stretch.to % stretch.from != 0) return false;
  Ints repeated = Iota(stretch.to);
  for (int64_t& source : repeated) source /= stretch.to / stretch.from;
  return NearestSources(method, stretch) == repeated;
}

double KernelAt(const Method& method, double x) {
  if (method.mode == "linear") return std::max(0.0, 1 - x);
  const double a = method.cubic_coefficient;
  if (x >= 2) return 0;
  return x <= 1 ? (a + 2) * x * x * x - (a + 3) * x * x + 1
                : a * (x * x * x - 5 * x * x + 8 * x - 4);
}

Value* Interpolate(const Writer& w, Value* x, size_t axis, const Method& method,
                   const Stretch& stretch) {
  constexpr double kMostReach = 256;
  const double spread =
      method.antialias ? std::max(stretch.per / stretch.times, 1.0) : 1;
  const double reach = std::ceil((method.mode == "linear" ? 1 : 2) * spread);
  Require(reach <= kMostReach, "needs a smaller filter against aliasing");
  const auto num_taps = static_cast<size_t>(2 * reach);
  w.RequireRoom(2.0 * num_taps * stretch.to, 3.0 * num_taps);
  std::vector<Ints> sources(num_taps);
  std::vector<std::vector<double>> weights(num_taps);
  for (const int64_t i : Iota(stretch.to)) {
    const double place = PlaceOf(method, stretch, i);
    double total = 0;
    for (size_t tap = 0; tap < num_taps; ++tap) {
      const double at =
          std::floor(place) - reach + 1 + static_cast<double>(tap);
      const double inside =
          std::clamp(at, 0.0, static_cast<double>(stretch.from - 1));
      sources[tap].push_back(static_cast<int64_t>(inside));
      total += weights[tap].emplace_back(
          method.excludes_outside && inside != at
              ? 0
              : KernelAt(method, std::abs(at - place) / spread));
    }
    for (std::vector<double>& each : weights) each.back() /= total;
  }

  Ints shape(RankOf(x) - axis, 1);
  shape.front() = stretch.to;
  Value* sum = nullptr;
  for (size_t tap = 0; tap < num_taps; ++tap) {
    Value* term = w.Map(
        "MUL",
        {w.Gather(x, w.Int32s(sources[tap]), axis),
         w.Constant(Tensor::FromDoubles(ElementOf(x), shape, weights[tap]))});
    sum = sum ? w.Map("ADD", {sum, term}) : term;
  }
  return sum;
}

// Null if none serves. `x` is an image with its channels last.
Value* ByBuiltin(const Writer& w, Value* x, const Method& method,
                 const Stretch& height, const Stretch& width) {
  const auto both = [&](const auto& holds) {
    return holds(height) && holds(width);
  };
  const std::string& transform = method.transform;
  const bool is_nearest = method.mode == "nearest";
  bool centres = false;
  if (is_nearest) {
    if (!both([&](const Stretch& s) { return RepeatsEachElement(method, s); }))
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
  const Ints sizes = SizesOf(x);
  return w.Call(is_nearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR",
                {x, w.Int32s({height.to, width.to})},
                TensorType(ElementOf(x),
                           {sizes.front(), height.to, width.to, sizes.back()}),
                std::move(options), centres ? kHalfPixelVersion : 1);
}

Value* Resized(const Writer& w, Value* x, const Method& method,
               const std::vector<Stretch>& stretches) {
  for (const Stretch& stretch : stretches) w.RequireRoom(stretch.to);
  if (stretches.size() == 4 && !stretches[0].changes() &&
      !stretches[3].changes() && ElementOf(x) == ElementType::kF32) {
    if (Value* y = ByBuiltin(w, x, method, stretches[1], stretches[2]))
      return y;
  }
  for (size_t axis = 0; axis < stretches.size(); ++axis) {
    const Stretch& stretch = stretches[axis];
    if (!stretch.changes()) continue;
    x = method.mode == "nearest"
            ? w.Gather(x, w.Int32s(NearestSources(method, stretch)), axis)
            : Interpolate(w, x, axis, method, stretch);
  }
  return x;
}

Values LowerResize(Writer& w) {
  Value* x = w.input(0);
  const Method method = ReadMethod(w);
  Require(!method.transform.starts_with("tf_"), "needs the mode ",
          method.transform, ", which Circle lacks");
  if (method.mode != "nearest") {
    RequireWellFormed(method.mode == "linear" || method.mode == "cubic");
    Require(IsFloat(ElementOf(x)), "needs to interpolate integers");
  }
  std::vector<Stretch> stretches = ReadStretches(w);
  // ONNX Runtime copies it, even at a scale such as 1.2.
  if (SizesOf(x) == w.result_sizes()) return {x};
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
