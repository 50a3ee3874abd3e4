// ViewSlice, for a caller that knows more about the bounds than inference does.

#ifndef GRAPHIR_LIB_OPS_SLICE_READING_H_
#define GRAPHIR_LIB_OPS_SLICE_READING_H_

#include <functional>
#include <optional>
#include <vector>

#include "graphir/ops/layout_views.h"

namespace graphir {

using DimsReader = std::function<std::optional<std::vector<Dim>>(Value&)>;

struct SliceReading {
  SliceView view;
  // Whether the result lacks some of the axes that were cut to one element.
  bool drops_axes = false;
};
std::optional<SliceReading> ReadSlice(const Node& node, const DimsReader& read);

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_SLICE_READING_H_
