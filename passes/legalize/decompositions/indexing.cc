// Operators that read elements at given positions.

#include <algorithm>
#include <optional>

#include "graphir/ops/layout_views.h"
#include "graphir/pass/resampling.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

// Counted from the front of axes of these `lengths`.
Value* FromFront(Decomposer& s, Value* indices, Value* lengths) {
  indices = s.Cast(indices, ElementType::kI64);
  return s.Call("Where", {s.Call("Less", {indices, 0.0}),
                          s.Call("Add", {indices, lengths}), indices});
}

// A slice for each run of neighbouring indices.
Values GatherBySlices(Decomposer& s) {
  constexpr size_t kMostRuns = 64;
  const int64_t axis = s.Axis(s.Int("axis", 0));
  const std::optional<Tensor> known = ViewKnown(*s[1]);
  if (!known || known->num_elements() == 0) return {};
  const Ints indices = known->ToInts();
  Require32Bits(indices);
  Values parts;
  for (size_t i = 0; i < indices.size();) {
    const int64_t start = indices[i++];
    int64_t end = start + 1;
    for (; i < indices.size() && indices[i] == end && end != 0; ++i) ++end;
    if (parts.size() == kMostRuns) return {};
    parts.push_back(s.Slice(s[0], axis, start, end == 0 ? INT64_MAX : end));
  }
  Value* rows = s.Concat(parts, axis);
  if (known->rank() <= 1)
    return {known->rank() == 0 ? s.Squeeze(rows, {axis}) : rows};
  Sizes sizes = s.ShapeOf(s[0]);
  sizes.insert(sizes.erase(sizes.begin() + axis), known->dims().begin(),
               known->dims().end());
  return {Reshaped(s, rows, sizes)};
}

Values GatherElements(Decomposer& s) {
  const int64_t rank = RankOf(s[0]);
  const int64_t indexed = s.Axis(s.Int("axis", 0));
  const Sizes sizes = s.ShapeOf(s[0]);
  Value* places = nullptr;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != indexed && DimOf(s[1], axis) == 1) continue;
    Value* term = axis == indexed
                      ? FromFront(s, s[1], s.Scalar(sizes[axis]))
                      : Positions(s, s.SizeOf(s[1], axis), rank - 1 - axis);
    const Size stride = Product({sizes.begin() + axis + 1, sizes.end()});
    if (!stride.Is(1)) term = s.Call("Mul", {term, s.Scalar(stride)});
    places = places ? s.Call("Add", {places, term}) : term;
  }
  return {s.Call("Gather", {s.Reshape(s[0], {-1}), places})};
}

// The batch axes and the indexed ones become one, which a Gather reads.
Values GatherNd(Decomposer& s) {
  const int64_t batch_rank = s.Int("batch_dims", 0);
  const int64_t depth = DimOf(s[1], -1).size();
  const Sizes sizes = s.ShapeOf(s[0]);
  Require(depth > 0, "needs tuples of a static length");
  RequireWellFormed(batch_rank >= 0 && batch_rank < RankOf(s[1]) &&
                    batch_rank + depth <= RankOf(s[0]));
  const int64_t end = batch_rank + depth;
  Value* places = nullptr;
  for (int64_t axis = 0; axis < end; ++axis) {
    Value* term = nullptr;
    if (axis < batch_rank) {
      term = Positions(s, sizes[axis], RankOf(s[1]) - 2 - axis);
    } else {
      Value* column =
          s.Slice(s[1], -1, axis - batch_rank, axis - batch_rank + 1);
      term = FromFront(s, s.Squeeze(column, {RankOf(s[1]) - 1}),
                       s.Scalar(sizes[axis]));
    }
    places =
        places ? s.Call("Add",
                        {s.Call("Mul", {places, s.Scalar(sizes[axis])}), term})
               : term;
  }
  const Size rows = Product({sizes.begin(), sizes.begin() + end});
  Value* table =
      Reshaped(s, s[0], Joined({rows}, {sizes.begin() + end, sizes.end()}));
  return {s.Call("Gather", {table, places})};
}

Values Resize(Decomposer& s) {
  const Resampling resampling = ReadResampling(s);
  Value* x = s[0];
  // ONNX Runtime copies it, even at a scale such as 1.2.
  if (std::ranges::all_of(resampling.stretches, [](const Stretch& each) {
        return each.from == each.to;
      }))
    return {x};
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    const Stretch& stretch = resampling.stretches[axis];
    if (!stretch.changes()) continue;
    Ints shape(RankOf(x) - axis, 1);
    shape.front() = stretch.to;
    Values terms;
    for (const Tap& tap : TapsOf(resampling, stretch, s)) {
      terms.push_back(
          s.Call("Gather", {x, s.List(tap.sources)}, {{"axis", axis}}));
      if (tap.weights.empty()) continue;
      terms.back() =
          s.Call("Mul", {terms.back(), s.Constant(Tensor::FromDoubles(
                                           ElementOf(x), shape, tap.weights))});
    }
    x = Chained(s, "Add", terms);
  }
  return {x};
}

}  // namespace

Table IndexingRows() {
  return {{Op("Gather"), GatherBySlices},
          {Op("GatherElements"), GatherElements},
          {Op("GatherND"), GatherNd},
          {Op("Resize"), Resize}};
}

}  // namespace graphir::legalize
