// RoiAlign, which pools each box of an image into a fixed grid of bins.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// The two elements of an axis between which a sample lies.
struct RoiTap {
  int64_t index = 0;
  double weight = 0;
};
using RoiSample = std::array<RoiTap, 2>;

// A sample up to one element outside the axis reads its edge. Further out, it
// has no weight.
RoiSample RoiSampleAt(double at, int64_t size) {
  if (!(at >= -1 && at <= size)) return {};
  at = std::clamp<double>(at, 0, size - 1);
  const auto low = static_cast<int64_t>(at);
  return {{{low, 1 - (at - low)}, {std::min(low + 1, size - 1), at - low}}};
}

// Where the bins of one box sample one axis of the image.
class RoiAxis {
 public:
  // It computes in the image's type, as runtimes do, since rounding decides how
  // many samples a bin gets. A `ratio` of 0 asks for one for each element.
  template <typename T>
  RoiAxis(T start, T length, int64_t bins, int64_t ratio, int64_t size) {
    if (!std::isfinite(length)) Unsupported("a box that is not finite");
    const T bin = length / bins;
    const double count =
        ratio > 0 ? ratio : std::max<double>(std::ceil(bin), 0);
    RequireRoom(count * bins * sizeof(RoiSample));
    Spend(count * bins);
    per_bin_ = static_cast<int64_t>(count);
    for (int64_t i = 0; i < bins; ++i) {
      for (int64_t k = 0; k < per_bin_; ++k) {
        samples_.push_back(
            RoiSampleAt(start + i * bin + (k + T{0.5}) * bin / per_bin_, size));
      }
    }
  }

  double num_samples() const { return samples_.size(); }
  std::span<const RoiSample> Bin(int64_t index) const {
    return std::span(samples_).subspan(index * per_bin_, per_bin_);
  }

 private:
  int64_t per_bin_;
  std::vector<RoiSample> samples_;
};

// The maximum is not that of the interpolated samples, but of their weighted
// terms. ONNX's tests and ONNX Runtime agree on that.
template <typename T>
double PoolBin(const T* plane, int64_t width, std::span<const RoiSample> rows,
               std::span<const RoiSample> columns, bool takes_maximum) {
  if (rows.empty() || columns.empty()) return 0;
  double sum = 0;
  double most = -HUGE_VAL;
  for (const RoiSample& row : rows) {
    for (const RoiSample& column : columns) {
      for (const RoiTap& y : row) {
        for (const RoiTap& x : column) {
          const double term =
              y.weight * x.weight * plane[y.index * width + x.index];
          sum += term;
          most = std::max(most, term);
        }
      }
    }
  }
  return takes_maximum ? most : sum / rows.size() / columns.size();
}

// Whether an element's centre is at its index plus a half.
bool UsesHalfPixels(const Args& args) {
  const std::string mode =
      args.String("coordinate_transformation_mode",
                  args.opset() < 16 ? "output_half_pixel" : "half_pixel");
  if (mode != "half_pixel" && mode != "output_half_pixel")
    Unsupported("coordinate_transformation_mode=", mode);
  return mode == "half_pixel";
}

void RoiAlign(Args& args) {
  const Tensor& x = args[0];
  const Ints images = IntsOf(args[2]);
  const std::string mode = args.String("mode", "avg");
  if (mode != "avg" && mode != "max") Unsupported("mode=", mode);
  const bool half_pixels = UsesHalfPixels(args);
  const Ints bins = {args.Int("output_height", 1), args.Int("output_width", 1)};
  const int64_t ratio = args.Int("sampling_ratio", 0);
  const float scale = args.Float("spatial_scale", 1);
  Require(bins[0] > 0 && bins[1] > 0 && ratio >= 0,
          "its output size or sampling_ratio is out of range");
  RequireSameType(x, args[1]);
  Require(x.rank() == 4 && Product(x.dims(), 2) > 0, "expected images, found ",
          x.type());
  Require(args[1].dims() == Ints{std::ssize(images), 4}, "expected ",
          images.size(), " boxes, found ", args[1].type());
  for (const int64_t image : images)
    Require(image >= 0 && image < x.dims()[0], "there is no image ", image);
  const int64_t channels = x.dims()[1];
  const int64_t area = Product(x.dims(), 2);
  WithFloat(x, [&]<typename T>(T) {
    const Input<T> planes(x);
    const Input<T> corners(args[1]);
    const Output<T> y({std::ssize(images), channels, bins[0], bins[1]});
    T* next = y.data();
    for (int64_t box = 0; box < std::ssize(images) && channels > 0; ++box) {
      const auto along = [&](int axis) {
        // A box is x1, y1, x2, y2.
        const T shift = half_pixels ? 0.5 : 0;
        const T start = corners[4 * box + 1 - axis] * scale - shift;
        const T end = corners[4 * box + 3 - axis] * scale - shift;
        return RoiAxis(start,
                       half_pixels ? end - start : std::max<T>(end - start, 1),
                       bins[axis], ratio, x.dims()[2 + axis]);
      };
      const RoiAxis rows = along(0);
      const RoiAxis columns = along(1);
      Spend(4 * rows.num_samples() * columns.num_samples() * channels);
      for (int64_t c = 0; c < channels; ++c) {
        const T* plane = planes.data() + (images[box] * channels + c) * area;
        for (int64_t i = 0; i < bins[0] * bins[1]; ++i) {
          *next++ = PoolBin(plane, x.dims()[3], rows.Bin(i / bins[1]),
                            columns.Bin(i % bins[1]), mode == "max");
        }
      }
    }
    args.Return(y.Finish(x.element_type()));
  });
}

}  // namespace

void AddRoiAlignKernels(KernelTable& table) {
  Register(table, "RoiAlign", RoiAlign);
}

}  // namespace graphir::cpu
