// What convolutions and pooling share: Circle has the channels last, and only
// two kinds of padding.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_WINDOW_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_WINDOW_H_

#include <cstdint>
#include <vector>

#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {

// As OpenSizesOf, but only the batch may be dynamic.
Ints ImageSizesOf(const Value* x);

// How a window slides along one axis.
struct Slide {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t extent() const { return (taps - 1) * dilation + 1; }
  // By how much the last window passes the end; it may be negative.
  int64_t overhang() const {
    return (output - 1) * stride + extent() - input - before;
  }
  // Whether Circle's SAME gives these windows.
  bool is_same() const;
};

// One for each of two or three spatial axes; a line counts as a plane of
// height 1.
using Window = std::vector<Slide>;

// The first takes `pads` as they are stated. The second obeys `auto_pad` too.
Window ReadStatedWindow(Writer& w, const Ints& kernel);
Window ReadWindow(Writer& w, const Ints& kernel);

// These two write a TRANSPOSE even if it moves nothing, so that those between
// two layers can cancel. The first adds a height to a line, and the second
// gives the shape of the standard node's result.
Value* ToChannelsLast(const Writer& w, Value* x);
Value* FromChannelsLast(const Writer& w, Value* y);
// The shape of the standard node's result, as ToChannelsLast would give it.
Ints ResultWithChannelsLast(const Writer& w);

// The strides, and the dilations other than 1.
Attributes OptionsOf(const Window& window);
bool IsSame(const Window& window);
// Pads `x`, which has its channels last, so that no window passes an end.
Value* PadForValid(const Writer& w, Value* x, const Window& window,
                   Value* fill = nullptr);

}  // namespace graphir::circle::lowering

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_WINDOW_H_
