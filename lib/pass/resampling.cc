#include "graphir/pass/resampling.h"

#include <algorithm>
#include <cmath>

#include "graphir/support/advice.h"

namespace graphir {
namespace {

std::vector<Stretch> ReadStretches(const NodeReader& node) {
  const Value* x = node.input(0);
  const Ints axes = node.Get<Ints>("axes", Iota(RankOf(x)));
  const bool by_sizes = node.node().input(3) != nullptr;
  const Tensor given = node.Known(by_sizes ? 3 : 2);
  RequireWellFormed(given.num_elements() == std::ssize(axes) && !axes.empty());
  std::vector<Stretch> all(RankOf(x), {1, 1});
  for (const int64_t axis : Iota(RankOf(x))) {
    const Dim from = DimOf(x, axis);
    if (from.is_static())
      all[axis] = {from.size(), DimOf(node.node().output(0), axis).size()};
    Require(all[axis].from > 0 && all[axis].to > 0, "needs sure sizes above 0");
    Require32Bits({all[axis].from, all[axis].to});
  }
  std::vector<Stretch> named;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    Stretch stretch = all[node.Axis(axes[i])];
    stretch.times = given.DoubleAt(i);
    // An axis that stays as it is may be dynamic.
    if (!DimOf(x, node.Axis(axes[i])).is_static() &&
        (by_sizes || stretch.times != 1))
      Refuse("needs static shapes: ", advice::kFixInputShapes);
    stretch.per = by_sizes ? static_cast<double>(stretch.from) : 1;
    RequireWellFormed(stretch.times > 0 && std::isfinite(stretch.times));
    named.push_back(stretch);
  }
  const std::string policy = node.String("keep_aspect_ratio_policy", "stretch");
  const auto [least, most] = std::ranges::minmax(
      named, {}, [](const Stretch& each) { return each.times / each.per; });
  for (size_t i = 0; i < axes.size(); ++i) {
    const Stretch& model = !by_sizes || policy == "stretch" ? named[i]
                           : policy == "not_larger"         ? least
                                                            : most;
    all[node.Axis(axes[i])].times = model.times;
    all[node.Axis(axes[i])].per = model.per;
  }
  return all;
}

// Where element `index` of the result lies in the input.
double PlaceOf(const Resampling& method, const Stretch& stretch,
               int64_t index) {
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
  Refuse("needs the mode ", transform);
}

Ints NearestSources(const Resampling& method, const Stretch& stretch) {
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

double KernelAt(const Resampling& method, double x) {
  if (method.mode == "linear") return std::max(0.0, 1 - x);
  const double a = method.cubic_coefficient;
  if (x >= 2) return 0;
  return x <= 1 ? (a + 2) * x * x * x - (a + 3) * x * x + 1
                : a * (x * x * x - 5 * x * x + 8 * x - 4);
}

}  // namespace

Resampling ReadResampling(const NodeReader& resize) {
  resize.Ignore("extrapolation_value");
  Resampling method{
      resize.String("mode", "nearest"),
      resize.String("coordinate_transformation_mode", "half_pixel"),
      resize.String("nearest_mode", "round_prefer_floor"),
      resize.Float("cubic_coeff_a", -0.75F),
      resize.Flag("exclude_outside"),
      resize.Flag("antialias")};
  Require(!method.transform.starts_with("tf_"), "needs the mode ",
          method.transform);
  if (method.mode != "nearest") {
    RequireWellFormed(method.mode == "linear" || method.mode == "cubic");
    Require(IsFloat(ElementOf(resize.input(0))),
            "needs to interpolate integers");
  }
  method.stretches = ReadStretches(resize);
  for (const Stretch& stretch : method.stretches)
    resize.RequireRoom(stretch.to);
  return method;
}

std::vector<Tap> TapsOf(const Resampling& resampling, const Stretch& stretch,
                        const NodeReader& resize) {
  if (resampling.mode == "nearest")
    return {{NearestSources(resampling, stretch)}};
  constexpr double kMostReach = 256;
  const double spread =
      resampling.antialias ? std::max(stretch.per / stretch.times, 1.0) : 1;
  const double reach =
      std::ceil((resampling.mode == "linear" ? 1 : 2) * spread);
  Require(reach <= kMostReach, "needs a smaller filter against aliasing");
  resize.RequireRoom(4 * reach * stretch.to, 6 * reach);
  std::vector<Tap> taps(static_cast<size_t>(2 * reach));
  for (const int64_t i : Iota(stretch.to)) {
    const double place = PlaceOf(resampling, stretch, i);
    double at = std::floor(place) - reach;
    double total = 0;
    for (Tap& tap : taps) {
      const double inside =
          std::clamp(++at, 0.0, static_cast<double>(stretch.from - 1));
      tap.sources.push_back(static_cast<int64_t>(inside));
      total += tap.weights.emplace_back(
          resampling.excludes_outside && inside != at
              ? 0
              : KernelAt(resampling, std::abs(at - place) / spread));
    }
    for (Tap& tap : taps) tap.weights.back() /= total;
  }
  return taps;
}

}  // namespace graphir
