// Convolutions as matrix products. The image is unfolded into a matrix with a
// row per channel and tap, and a column per place of the window.

#include "lib/eval/cpu/convolution.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"
#include "lib/eval/cpu/window.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// Which element of an image each cell of its unfolded matrix stands for.
class Unfolding {
 public:
  explicit Unfolding(const Window& window)
      : image_size_(Product(DimsOf(window, &WindowAxis::image))),
        num_places_(Product(DimsOf(window, &WindowAxis::places))),
        num_taps_(Product(DimsOf(window, &WindowAxis::taps))),
        step_(window.back().stride) {
    Ints lines = DimsOf(window, &WindowAxis::places);
    lines.pop_back();
    const WindowAxis& last = window.back();
    RequireRoom(static_cast<double>(sizeof(Stretch)) * num_taps_ *
                Product(lines));
    int64_t cell = 0;
    ForEachIndex(DimsOf(window, &WindowAxis::taps), [&](const Ints& tap) {
      const int64_t start = last.Position(0, tap.back());
      const Steps inside = StepsWithin(start, step_, last.places, last.image);
      ForEachIndex(lines, [&](const Ints& place) {
        const int64_t first_cell = std::exchange(cell, cell + last.places);
        int64_t line = 0;
        for (size_t i = 0; i < place.size(); ++i) {
          const int64_t position = window[i].Position(place[i], tap[i]);
          if (position < 0 || position >= window[i].image) return;
          line = line * window[i].image + position;
        }
        if (inside.count == 0) return;
        stretches_.push_back({first_cell + inside.first,
                              line * last.image + start + inside.first * step_,
                              inside.count});
      });
    });
  }

  // Calls `visit(cell, element)` for each cell that is not padding.
  template <typename Visit>
  void ForEachCell(int64_t channels, Visit visit) const {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (const Stretch& stretch : stretches_) {
        const int64_t cell = channel * num_taps_ * num_places_ + stretch.cell;
        const int64_t element = channel * image_size_ + stretch.element;
        for (int64_t i = 0; i < stretch.count; ++i)
          visit(cell + i, element + i * step_);
      }
    }
  }

 private:
  struct Stretch {
    int64_t cell;
    int64_t element;
    int64_t count;
  };

  int64_t image_size_;
  int64_t num_places_;
  int64_t num_taps_;
  int64_t step_;
  std::vector<Stretch> stretches_;
};

bool UnfoldsToItself(const WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 &&
         axis.places == axis.image;
}

// Writes the result to `y`, which must hold zeros. In both directions,
// `w` is [group * filters, channels, taps...], where the channels are those of
// one group of the image.
template <typename T>
void Convolve(const Tensor& x, const Tensor& w, const Window& window,
              int64_t groups, bool transposed, const Output<T>& y) {
  const int64_t filters = w.dims()[0] / groups;
  const int64_t channels = w.dims()[1];
  const int64_t rows = Product(w.dims(), 1);
  const int64_t places = Product(DimsOf(window, &WindowAxis::places));
  const int64_t num_parts = x.dims()[0] * groups;
  // Each cell of the matrix is copied, and meets each filter.
  SpendOnProducts<T>(static_cast<double>(num_parts) * rows * places, filters);
  const Input<T> input(x);
  const Input<T> weights(w);
  const bool direct = std::ranges::all_of(window, UnfoldsToItself);
  const Output<T> matrix({direct ? 0 : rows, places});
  // Padding lies in the same cells for each part, so it is written once.
  std::fill_n(matrix.data(), matrix.size(), 0);
  const Unfolding unfolding(window);
  T* const cells = matrix.data();
  for (int64_t part = 0; part < num_parts; ++part) {
    const T* from = input.data() + part * (input.size() / num_parts);
    const T* filter = weights.data() + part % groups * filters * rows;
    T* to = y.data() + part * (y.size() / num_parts);
    if (transposed) {
      Multiply(filter, from, direct ? to : cells, rows, places, filters,
               /*transpose_a=*/true);
      if (direct) continue;
      unfolding.ForEachCell(channels, [&](int64_t cell, int64_t element) {
        to[element] += cells[cell];
      });
    } else {
      if (!direct) {
        unfolding.ForEachCell(channels, [&](int64_t cell, int64_t element) {
          cells[cell] = from[element];
        });
      }
      Multiply(filter, direct ? from : cells, to, filters, places, rows);
    }
  }
}

// Sums the cells of an unfolded matrix back into their image.
void Col2Im(Args& args) {
  const Tensor& x = args[0];
  Ints dims = IntsOf(args[1]);
  dims.insert(dims.begin(), {0, 0});
  // With no batch, the image has its sizes but takes no memory.
  const Window window = SlidingWindow(
      args, Block(ElementType::kF32, dims).Finish(), IntsOf(args[2]));
  const int64_t taps = Product(DimsOf(window, &WindowAxis::taps));
  const int64_t places = Product(DimsOf(window, &WindowAxis::places));
  Require(x.rank() == 3 && x.dims()[1] % taps == 0 && x.dims()[2] == places,
          x.type(), " does not hold ", places, " blocks of ", taps);
  dims[0] = x.dims()[0];
  dims[1] = x.dims()[1] / taps;
  WithFloat(x, [&]<typename T>(T) {
    const Input<T> cells(x);
    const Output<T> y(dims);
    std::fill_n(y.data(), y.size(), 0);
    if (cells.size() > 0) {
      Unfolding(window).ForEachCell(
          dims[0] * dims[1],
          [&](int64_t cell, int64_t element) { y[element] += cells[cell]; });
    }
    args.Return(y.Finish(x.element_type()));
  });
}

}  // namespace

Tensor Convolution(const Args& args, const Tensor& x, const Tensor& w,
                   const Tensor* bias, bool transposed) {
  RequireSameType(x, w);
  const Ints taps = SpatialDims(w);
  Require(args.Get<Ints>("kernel_shape", taps) == taps,
          "kernel_shape differs from its weights, ", w.type());
  const Window window = transposed ? TransposedWindow(args, x, taps)
                                   : SlidingWindow(args, x, taps);
  const int64_t groups = args.Int("group", 1);
  Require(groups > 0 && w.dims()[0] % groups == 0, "weights ", w.type(),
          " do not divide into ", groups, " groups");
  const int64_t image_channels = Product({groups, w.dims()[1]});
  Require(x.dims()[1] == (transposed ? w.dims()[0] : image_channels),
          "the channels of ", x.type(), " do not fit weights ", w.type(),
          " with group=", groups);
  const Ints dims =
      transposed
          ? DimsOf(window, &WindowAxis::image, {x.dims()[0], image_channels})
          : DimsOf(window, &WindowAxis::places, {x.dims()[0], w.dims()[0]});
  if (bias) {
    RequireSameType(x, *bias);
    Require(bias->dims() == Ints{dims[1]}, "expected a bias for ", dims[1],
            " channels, found ", bias->type());
  }
  return WithFloat(x, [&]<typename T>(T) {
    const Output<T> y(dims);
    std::fill_n(y.data(), y.size(), 0);
    if (y.size() > 0 && x.num_elements() > 0)
      Convolve(x, w, window, groups, transposed, y);
    if (bias) {
      const Input<T> addends(*bias);
      const int64_t area = Product(dims, 2);
      for (int64_t first = 0; first < y.size(); first += area) {
        const T addend = addends[first / area % dims[1]];
        for (T& value : std::span(y.data() + first, area)) value += addend;
      }
    }
    return y.Finish(x.element_type());
  });
}

void AddConvolutionKernels(KernelTable& table) {
  Register(table, "Col2Im", Col2Im);
  for (const bool transposed : {false, true}) {
    Register(table, transposed ? "ConvTranspose" : "Conv", [=](Args& args) {
      args.Return(
          Convolution(args, args[0], args[1], args.Optional(2), transposed));
    });
  }
}

}  // namespace graphir::cpu
