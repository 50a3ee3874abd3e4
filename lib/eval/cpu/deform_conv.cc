// DeformConv, a convolution whose taps each move by a given offset. The samples
// become the channels of an image, which a 1×1 Conv then mixes.

#include <cmath>
#include <optional>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/standard.h"
#include "lib/eval/cpu/window.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// Interpolates a plane that is surrounded by zeros.
template <typename T>
double Bilinear(const T* plane, int64_t height, int64_t width, double y,
                double x) {
  if (!std::isfinite(y) || !std::isfinite(x))
    Unsupported("an offset that is not finite");
  double sum = 0;
  for (const double row : {std::floor(y), std::floor(y) + 1}) {
    for (const double column : {std::floor(x), std::floor(x) + 1}) {
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      sum += (1 - std::abs(y - row)) * (1 - std::abs(x - column)) *
             plane[static_cast<int64_t>(row) * width +
                   static_cast<int64_t>(column)];
    }
  }
  return sum;
}

// As [batch, channel * tap, place...], in T.
template <typename T>
Tensor DeformedSamples(const Args& args, const Window& window) {
  const Tensor& x = args[0];
  const WindowAxis& down = window[0];
  const WindowAxis& across = window[1];
  const int64_t channels = x.dims()[1];
  const int64_t taps = down.taps * across.taps;
  const int64_t groups = args.Int("offset_group", 1);
  Require(groups > 0 && channels % groups == 0, x.type(),
          " does not divide into ", groups, " offset groups");
  const auto dims_for = [&](const Ints& factors) {
    return DimsOf(window, &WindowAxis::places, {x.dims()[0], Product(factors)});
  };
  const auto read = [&](const Tensor& given, int64_t per_tap) {
    RequireSameType(x, given);
    Require(given.dims() == dims_for({groups, taps, per_tap}), given.type(),
            " does not fit its taps and places");
    return Input<T>(given);
  };
  const Input<T> offsets = read(args[2], 2);
  std::optional<Input<T>> mask;
  if (args.Optional(4)) mask = read(args[4], 1);
  const Input<T> planes(x);
  const Output<T> samples(dims_for({channels, taps}));
  Spend(4.0 * samples.size());
  const int64_t places = Product({down.places, across.places});
  for (int64_t i = 0; i < samples.size(); ++i) {
    const int64_t place = i % places;
    const int64_t tap = i / places % taps;
    const int64_t plane = i / places / taps;
    // The planes of an offset group share each tap's offsets and mask.
    const int64_t shared = plane / (channels / groups) * taps + tap;
    samples[i] =
        Bilinear(planes.data() + plane * down.image * across.image, down.image,
                 across.image,
                 down.Position(place / across.places, tap / across.taps) +
                     offsets[2 * shared * places + place],
                 across.Position(place % across.places, tap % across.taps) +
                     offsets[(2 * shared + 1) * places + place]);
    if (mask) samples[i] *= (*mask)[shared * places + place];
  }
  return samples.Finish();
}

void DeformConv(Args& args) {
  const Tensor& x = args[0];
  const Tensor& w = args[1];
  const Tensor* bias = args.Optional(3);
  RequireSameType(x, w);
  if (bias) RequireSameType(x, *bias);
  const Ints taps = SpatialDims(w);
  Require(args.Get<Ints>("kernel_shape", taps) == taps,
          "kernel_shape differs from its weights, ", w.type());
  const Window window = SlidingWindow(args, x, taps);
  if (window.size() != 2) Unsupported("an image of ", window.size(), " axes");
  WithFloat(x, [&]<typename T>(T) {
    const Tensor filters = Reshaped(Convert(w, kElementOf<T>),
                                    {w.dims()[0], Product(w.dims(), 1), 1, 1});
    const Tensor y =
        Standard("Conv",
                 {DeformedSamples<T>(args, window), filters,
                  bias ? Datum(Convert(*bias, kElementOf<T>)) : Datum()},
                 {{"group", args.Int("group", 1)}});
    args.Return(Convert(y, x.element_type()));
  });
}

}  // namespace

void AddDeformConvKernels(KernelTable& table) {
  Register(table, "DeformConv", DeformConv);
}

}  // namespace graphir::cpu
