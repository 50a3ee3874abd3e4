#include "lib/ops/circle_layout.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "graphir/ops/views.h"
#include "lib/ops/circle_ops.h"

namespace graphir::circle {
namespace {

const Op kSlice(kDomain, "SLICE");
const Op kStridedSlice(kDomain, "STRIDED_SLICE");

constexpr int64_t kLargestEnd = std::numeric_limits<int64_t>::max();
constexpr size_t kMaskBits = 32;

using Dims = std::vector<Dim>;

std::optional<SliceReading> BySizes(Value& input, const Dims& starts,
                                    const Dims& sizes) {
  SliceView view{&input, {}};
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const Dim start = starts[axis];
    const Dim size = sizes[axis];
    // A run in which a formula gives a negative start fails.
    if ((!start.is_static() && !start.is_symbolic()) ||
        (size != -1 && !size.is_never_negative())) {
      return std::nullopt;
    }
    view.ranges.push_back(
        {axis, start, size == -1 ? Dim(kLargestEnd) : start + size, 1});
  }
  return SliceReading{view};
}

std::optional<SliceReading> ByMasks(const Node& node, const Dims& starts,
                                    const Dims& ends) {
  const auto steps = node.input(3) ? ViewInts(*node.input(3)) : std::nullopt;
  const Attributes& options = node.attributes();
  const auto from_edge = options.GetOr<int64_t>("begin_mask", 0);
  const auto to_edge = options.GetOr<int64_t>("end_mask", 0);
  const auto dropped = options.GetOr<int64_t>("shrink_axis_mask", 0);
  if (!steps || steps->size() != starts.size() || starts.size() > kMaskBits ||
      !from_edge || !to_edge || !dropped) {
    return std::nullopt;
  }
  SliceReading slice{{node.input(0), {}}, *dropped != 0};
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const auto has = [&](int64_t mask) { return (mask >> axis & 1) != 0; };
    SliceView::Range range{axis, starts[axis], ends[axis], (*steps)[axis]};
    if (range.step == 0) return std::nullopt;
    // Going backwards, ONNX clamps a start before the front and Circle does
    // not.
    if (range.step < 0 && !has(*from_edge) && range.start != -1 &&
        !range.start.is_never_negative()) {
      return std::nullopt;
    }
    if (has(*from_edge)) range.start = range.step > 0 ? 0 : -1;
    if (has(*to_edge)) range.end = range.step > 0 ? kLargestEnd : -kLargestEnd;
    if (has(*dropped)) {
      if (range.step != 1 || has(*from_edge)) return std::nullopt;
      range.end = range.start == -1 ? Dim(kLargestEnd) : range.start + 1;
    }
    slice.view.ranges.push_back(range);
  }
  return slice;
}

}  // namespace

bool HasOnly(const Node& node, Options options) {
  return std::ranges::all_of(node.attributes(), [&](const NamedAttribute& a) {
    return std::ranges::count(options, a.name) > 0;
  });
}

bool IsPlainNode(const Node& node, Options options) {
  const auto plain = [](const Value* v) { return !v || IsPlain(*v); };
  return HasOnly(node, options) && std::ranges::all_of(node.inputs(), plain) &&
         std::ranges::all_of(node.outputs(), plain);
}

bool MovesElements(const Node& node, Op op, Options options) {
  return Applies(node, op) && node.input(0) && node.output(0) &&
         HasOnly(node, options) &&
         HaveSameEncoding(*node.input(0), *node.output(0));
}

std::optional<SliceReading> ReadSlice(const Node& node,
                                      const DimsReader& read) {
  const bool by_sizes = MovesElements(node, kSlice);
  if ((!by_sizes &&
       !MovesElements(node, kStridedSlice,
                      {"begin_mask", "end_mask", "shrink_axis_mask"})) ||
      !node.input(1) || !node.input(2)) {
    return std::nullopt;
  }
  const std::optional<size_t> rank = node.input(0)->type().rank();
  const std::optional<Dims> starts = read(*node.input(1));
  const std::optional<Dims> ends = read(*node.input(2));
  if (!starts || !ends || starts->size() != rank || ends->size() != rank)
    return std::nullopt;
  return by_sizes ? BySizes(*node.input(0), *starts, *ends)
                  : ByMasks(node, *starts, *ends);
}

}  // namespace graphir::circle
