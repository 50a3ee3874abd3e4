// Resize and Upsample. Every mode is separable, so the axes are resampled one
// after another.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// Sizes up to this are exact as doubles.
constexpr double kLargestSize = 0x1p53;

enum class Mode { kNearest, kLinear, kCubic };
// kByDirection is that of opset 10: up when shrinking, and otherwise down.
enum class Rounding { kHalfDown, kHalfUp, kDown, kUp, kByDirection };
enum class Coordinates {
  kHalfPixel,
  kSymmetric,
  kPyTorch,
  kAlignCorners,
  kAsymmetric,
  kTensorFlowNearest,
  kCrop
};
enum class Aspect { kStretch, kNotLarger, kNotSmaller };

// `names` are in the order of the enumerators; the first is the default.
template <typename Enum>
Enum Choice(const Args& args, std::string_view attribute,
            std::initializer_list<std::string_view> names) {
  const std::string name = args.String(attribute, std::string(*names.begin()));
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) Unsupported(attribute, "=", name);
  return static_cast<Enum>(found - names.begin());
}

// The defaults are what Upsample and opset 10 do.
struct Method {
  Mode mode;
  Coordinates transform = Coordinates::kAsymmetric;
  Rounding rounding = Rounding::kByDirection;
  double cubic_coefficient = 0;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation = 0;
};

struct ResizedAxis {
  size_t index;
  int64_t from;
  int64_t to = 0;
  // The scale is a fraction, so that one that comes from sizes stays exact.
  double numerator = 1;
  double denominator = 1;
  double crop_start = 0;
  double crop_end = 1;

  double scale() const { return numerator / denominator; }
  bool is_cropped() const { return crop_start != 0 || crop_end != 1; }
};

// Where element `index` of the result lies in the input.
double Source(const Method& method, const ResizedAxis& axis, int64_t index) {
  const auto unscaled = [&](double position) {
    const double exact = position * axis.denominator / axis.numerator;
    // Runtimes divide by a given scale in float, so that 3 / 0.6F is 5, and
    // not the element before it.
    return method.mode == Mode::kNearest && axis.denominator == 1
               ? RoundTo(ElementType::kF32, exact)
               : exact;
  };
  const double last = axis.from - 1;
  switch (method.transform) {
    case Coordinates::kHalfPixel:
      break;
    case Coordinates::kSymmetric:
      return (axis.from - unscaled(axis.to)) / 2 + unscaled(index + 0.5) - 0.5;
    case Coordinates::kPyTorch:
      if (axis.to == 1) return 0;
      break;
    case Coordinates::kAlignCorners:
      return axis.to == 1 ? 0 : index * last / (axis.to - 1);
    case Coordinates::kAsymmetric:
      return unscaled(index);
    case Coordinates::kTensorFlowNearest:
      return unscaled(index + 0.5);
    case Coordinates::kCrop:
      if (axis.to == 1) return (axis.crop_start + axis.crop_end) * last / 2;
      return axis.crop_start * last +
             index * (axis.crop_end - axis.crop_start) * last / (axis.to - 1);
  }
  return unscaled(index + 0.5) - 0.5;
}

bool IsExtrapolated(const Method& method, const ResizedAxis& axis,
                    double source) {
  return method.transform == Coordinates::kCrop &&
         !(source >= 0 && source <= axis.from - 1);
}

double Nearest(Rounding rounding, double scale, double source) {
  if (rounding == Rounding::kHalfDown) return std::ceil(source - 0.5);
  if (rounding == Rounding::kHalfUp) return std::floor(source + 0.5);
  const bool up = rounding == Rounding::kUp ||
                  (rounding == Rounding::kByDirection && scale < 1);
  return up ? std::ceil(source) : std::floor(source);
}

double Weight(const Method& method, double distance) {
  if (method.mode == Mode::kLinear) return std::max(1 - distance, 0.0);
  const double a = method.cubic_coefficient;
  if (distance < 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2)
                      : 0;
}

struct Tap {
  int64_t position;
  double weight;
};

// What element `index` of the result is a weighted sum of. It is never empty.
std::vector<Tap> TapsAt(const Method& method, const ResizedAxis& axis,
                        int64_t index) {
  const double source = Source(method, axis, index);
  if (IsExtrapolated(method, axis, source)) return {{0, 1}};
  const auto clamped = [&](int64_t position) {
    return std::clamp<int64_t>(position, 0, axis.from - 1);
  };
  if (method.mode == Mode::kNearest)
    return {{clamped(Nearest(method.rounding, axis.scale(), source)), 1}};
  const double squeeze = method.antialias ? std::min(axis.scale(), 1.0) : 1;
  const double radius = (method.mode == Mode::kLinear ? 1 : 2) / squeeze;
  std::vector<Tap> taps;
  double total = 0;
  for (int64_t i = std::ceil(source - radius); i <= source + radius; ++i) {
    const double weight = Weight(method, std::abs(i - source) * squeeze);
    if (weight == 0 || (method.exclude_outside && i != clamped(i))) continue;
    taps.push_back({clamped(i), weight});
    total += weight;
  }
  Require(total != 0, "the weights of element ", index, " sum to zero");
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

template <typename T>
Output<T> Resampled(const T* x, Ints& dims, const Method& method,
                    const ResizedAxis& axis) {
  dims[axis.index] = axis.to;
  Output<T> y(dims);
  RequireRoom(4.0 * sizeof(Tap) * axis.to);
  std::vector<std::vector<Tap>> taps(axis.to);
  for (int64_t i = 0; i < axis.to; ++i) taps[i] = TapsAt(method, axis, i);
  const int64_t inner = Product(dims, axis.index + 1);
  for (T* to = y.data(); to != y.data() + y.size(); x += axis.from * inner) {
    for (const std::vector<Tap>& terms : taps) {
      for (const Tap& tap : terms) {
        const T* from = x + tap.position * inner;
        const auto weight = static_cast<T>(tap.weight);
        const bool first = &tap == terms.data();
        for (int64_t i = 0; i < inner; ++i)
          to[i] = first ? weight * from[i] : to[i] + weight * from[i];
      }
      to += inner;
    }
  }
  return y;
}

template <typename T>
void Extrapolate(const Output<T>& y, const Ints& dims, const Method& method,
                 const ResizedAxis& axis) {
  const int64_t inner = Product(dims, axis.index + 1);
  for (int64_t i = 0; i < axis.to; ++i) {
    if (!IsExtrapolated(method, axis, Source(method, axis, i))) continue;
    const T value =
        Input<T>(Tensor::Scalar(ElementType::kF64, method.extrapolation))[0];
    for (int64_t first = i * inner; first < y.size(); first += axis.to * inner)
      std::fill_n(y.data() + first, inner, value);
  }
}

Tensor Resized(const Tensor& x, const Method& method,
               std::vector<ResizedAxis> axes) {
  // The specification does not say how their results are rounded.
  if (method.mode != Mode::kNearest && !IsFloat(x.element_type()))
    Unsupported("interpolating type ", ToString(x.element_type()));
  std::erase_if(axes, [](const ResizedAxis& axis) {
    return axis.to == axis.from && axis.scale() == 1 && !axis.is_cropped();
  });
  Ints dims = x.dims();
  for (const ResizedAxis& axis : axes) dims[axis.index] = axis.to;
  // ONNX Runtime copies what keeps its shape, even at a scale such as 1.2.
  if (dims == x.dims() && std::ranges::none_of(axes, &ResizedAxis::is_cropped))
    return x;
  if (Product(dims) == 0) return Block(x.element_type(), dims).Finish();
  Require(x.num_elements() > 0, "it cannot enlarge an empty tensor");
  return WithNumber(x, [&]<typename T>(T) {
    dims = x.dims();
    Output<T> y = Resampled(Input<T>(x).data(), dims, method, axes.front());
    for (size_t i = 1; i < axes.size(); ++i)
      y = Resampled(y.data(), dims, method, axes[i]);
    for (const ResizedAxis& axis : axes) Extrapolate(y, dims, method, axis);
    return y.Finish(x.element_type());
  });
}

std::vector<ResizedAxis> ReadAxes(const Args& args) {
  const Ints& dims = args[0].dims();
  std::vector<bool> seen(dims.size());
  std::vector<ResizedAxis> axes;
  for (const int64_t axis : args.Get<Ints>("axes", Iota(dims.size()))) {
    const size_t index = Axis(axis, dims.size());
    Require(!seen[index], "axis ", axis, " is repeated");
    seen[index] = true;
    axes.push_back({.index = index, .from = dims[index]});
  }
  return axes;
}

int64_t SizeFrom(double size) {
  Require(size <= kLargestSize, "its result is too large");
  return size;
}

void ApplyScales(const Tensor& tensor, std::vector<ResizedAxis>& axes) {
  // Even in a run in float64, so that shapes are those of the model's own
  // types.
  const Input<float> scales(tensor);
  Require(scales.size() == std::ssize(axes), "expected ", axes.size(),
          " scales, found ", scales.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    Require(scales[i] > 0, "a scale must be positive, but is ", scales[i]);
    // The specification shrinks the result by the region; runtimes do not.
    if (axes[i].is_cropped()) Unsupported("tf_crop_and_resize with scales");
    axes[i].numerator = scales[i];
    axes[i].to =
        scales[i] == 1 ? axes[i].from : SizeFrom(scales[i] * axes[i].from);
  }
}

void ApplySizes(const Ints& sizes, Aspect aspect,
                std::vector<ResizedAxis>& axes) {
  Require(sizes.size() == axes.size(), "expected ", axes.size(),
          " sizes, found ", sizes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    Require(sizes[i] == 0 || (sizes[i] > 0 && axes[i].from > 0),
            "it cannot resize ", axes[i].from, " elements to ", sizes[i]);
    axes[i].to = sizes[i];
    axes[i].numerator = sizes[i];
    axes[i].denominator = std::max<int64_t>(axes[i].from, 1);
  }
  if (aspect == Aspect::kStretch) return;
  const ResizedAxis chosen =
      aspect == Aspect::kNotLarger
          ? std::ranges::min(axes, {}, &ResizedAxis::scale)
          : std::ranges::max(axes, {}, &ResizedAxis::scale);
  for (ResizedAxis& axis : axes) {
    axis.numerator = chosen.numerator;
    axis.denominator = chosen.denominator;
    axis.to = SizeFrom(axis.from * axis.numerator / axis.denominator + 0.5);
  }
}

void Upsample(Args& args) {
  const Method method{.mode =
                          Choice<Mode>(args, "mode", {"nearest", "linear"})};
  std::vector<ResizedAxis> axes = ReadAxes(args);
  if (const auto* listed = args.Find<std::vector<float>>("scales")) {
    const Output<float> scales({std::ssize(*listed)});
    std::ranges::copy(*listed, scales.data());
    ApplyScales(scales.Finish(), axes);
  } else {
    ApplyScales(args[1], axes);
  }
  args.Return(Resized(args[0], method, std::move(axes)));
}

void Resize(Args& args) {
  if (args.opset() < 11) return Upsample(args);
  const Method method{
      .mode = Choice<Mode>(args, "mode", {"nearest", "linear", "cubic"}),
      .transform = Choice<Coordinates>(
          args, "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
           "align_corners", "asymmetric", "tf_half_pixel_for_nn",
           "tf_crop_and_resize"}),
      .rounding = Choice<Rounding>(
          args, "nearest_mode",
          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_coefficient = args.Float("cubic_coeff_a", -0.75F),
      .exclude_outside = args.Flag("exclude_outside"),
      .antialias = args.Flag("antialias"),
      .extrapolation = args.Float("extrapolation_value", 0)};
  const auto aspect = Choice<Aspect>(args, "keep_aspect_ratio_policy",
                                     {"stretch", "not_larger", "not_smaller"});
  // Opset 11 spells an omitted input as an empty tensor.
  const auto given = [&](size_t index) {
    const Tensor* input = args.Optional(index);
    return input && input->num_elements() > 0 ? input : nullptr;
  };
  const Tensor* region = given(1);
  const Tensor* scales = given(2);
  const Tensor* sizes = given(3);
  std::vector<ResizedAxis> axes = ReadAxes(args);
  if (method.transform == Coordinates::kCrop) {
    Require(region && region->num_elements() == 2 * std::ssize(axes),
            "roi needs a start and an end for each axis");
    const Input<double> bounds(*region);
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].crop_start = bounds[i];
      axes[i].crop_end = bounds[axes.size() + i];
    }
  }
  Require(!scales != !sizes, "it needs either scales or sizes");
  if (scales) ApplyScales(*scales, axes);
  if (sizes) ApplySizes(IntsOf(*sizes), aspect, axes);
  args.Return(Resized(args[0], method, std::move(axes)));
}

}  // namespace

void AddResizeKernels(KernelTable& table) {
  Register(table, "Resize", Resize);
  Register(table, "Upsample", Upsample);
}

}  // namespace graphir::cpu
