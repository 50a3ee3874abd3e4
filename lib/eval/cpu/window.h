// The geometry of a window that slides over the spatial axes of a tensor, which
// are those after the batch and the channels. Shared by convolution and
// pooling.
//
//   const Window window = SlidingWindow(args, x, {3, 3});
//   const Ints dims = DimsOf(window, &WindowAxis::places, {batch, channels});

#ifndef GRAPHIR_LIB_EVAL_CPU_WINDOW_H_
#define GRAPHIR_LIB_EVAL_CPU_WINDOW_H_

#include <cstdint>
#include <vector>

#include "lib/eval/cpu/args.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::cpu {

struct WindowAxis {
  int64_t image = 0;   // The size of what the window slides over.
  int64_t places = 1;  // At how many places it stops.
  int64_t taps = 1;    // How many elements it reads at each.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t extent() const { return (taps - 1) * dilation + 1; }
  // Outside [0, image) for a tap that reads padding.
  int64_t Position(int64_t place, int64_t tap) const {
    return place * stride + tap * dilation - pad_before;
  }
  // Whether the last place reaches beyond the padding, as ceil_mode allows.
  bool overhangs() const {
    return Position(places - 1, taps - 1) >= image + pad_after;
  }
};
using Window = std::vector<WindowAxis>;

// These read the node's strides, dilations and padding. In the first, `x` is
// the image; in the second, as in ConvTranspose, it has an element per place.
Window SlidingWindow(const Args& args, const Tensor& x, const Ints& taps,
                     bool ceil_mode = false);
Window TransposedWindow(const Args& args, const Tensor& x, const Ints& taps);

// The sizes after the batch and the channels. Fails if there are none.
Ints SpatialDims(const Tensor& tensor);
// `leading`, and then `size` of each axis.
Ints DimsOf(const Window& window, int64_t WindowAxis::* size,
            Ints leading = {});

// The i in [0, count) for which start + i * step lies in [0, size). `step` must
// be positive.
struct Steps {
  int64_t first;
  int64_t count;
};
Steps StepsWithin(int64_t start, int64_t step, int64_t count, int64_t size);

}  // namespace graphir::cpu
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_CPU_WINDOW_H_
