// Operators that read or write elements at given positions. Circle's indices do
// not count from the end.

#include <algorithm>
#include <optional>

#include "graphir/ops/layout_views.h"
#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

// Input 1, counted from the front. Its elements index in turn `count` axes of
// the data, from `first` on. What is out of range stays so.
Value* Indices(const Writer& w, size_t first, size_t count) {
  Value* data = w.input(0);
  Value* indices = w.input(1);
  RequireWellFormed(IsSignedInteger(ElementOf(indices)) && count > 0);
  if (const std::optional<Tensor> known = ViewKnown(*indices)) {
    const std::vector<Dim> lengths = DimsOf(data);
    Ints places = known->ToInts();
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] >= 0) continue;
      const Dim length = At(lengths, first + i % count);
      if (!length.is_static()) w.RefuseAsUnknown();
      places[i] += length.size();
      RequireWellFormed(places[i] >= 0);
    }
    return w.Int32s(places, known->dims());
  }
  Value* ends = w.Measure(data, first, count);
  if (count == 1) {
    const std::optional<Ints> length = ViewInts(*ends);
    ends = length ? w.Int32s(*length, {}) : w.Reshape(ends, {});
  }
  indices = w.Cast(indices, kI32);
  return w.Map("SELECT_V2", {w.Compare("LESS", indices, w.Number(indices, 0)),
                             w.Map("ADD", {indices, ends}), indices});
}

Values LowerGather(Writer& w) {
  Value* data = w.input(0);
  const size_t axis = w.Axis(w.Int("axis", 0));
  return {w.Gather(data, Indices(w, axis, 1), axis)};
}

// For each of the indices of GatherElements or ScatterElements, the place that
// it means in the flattened data.
Value* FlatPlaces(Writer& w) {
  const Ints data = SizesOf(w.input(0));
  const Ints sizes = SizesOf(w.input(1));
  const size_t indexed = w.Axis(w.Int("axis", 0));
  RequireWellFormed(data.size() == sizes.size());
  Value* places = Indices(w, indexed, 1);
  if (const int64_t stride = Product(data, indexed + 1); stride != 1)
    places = w.Map("MUL", {places, w.Int32s({stride}, {})});
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (axis == indexed || sizes[axis] == 1) continue;
    const int64_t stride = Product(data, axis + 1);
    Ints offsets = w.Positions(sizes[axis]);
    for (int64_t& offset : offsets) offset = Product({offset, stride});
    Ints shape(sizes.size() - axis, 1);
    shape.front() = sizes[axis];
    places = w.Map("ADD", {places, w.Int32s(offsets, shape)});
  }
  return places;
}

Value* Flattened(const Writer& w, Value* x) {
  return w.Reshape(x, {Product(SizesOf(x))});
}

Values LowerGatherElements(Writer& w) {
  Value* places = FlatPlaces(w);
  return {w.Gather(Flattened(w, w.input(0)), places, 0)};
}

// The indices of GatherND or ScatterND, which start at axis `first`.
Value* IndexTuples(const Writer& w, size_t first) {
  const Ints sizes = OpenSizesOf(w.input(1));
  RequireWellFormed(first < sizes.size());
  if (sizes.back() < 0) w.RefuseAsUnknown();
  return Indices(w, first, sizes.back());
}

// GATHER_ND has no batch axes, so each tuple gets the number of its sample.
Values LowerGatherNd(Writer& w) {
  const auto batch_rank = static_cast<size_t>(w.Int("batch_dims", 0));
  Value* tuples = IndexTuples(w, batch_rank);
  if (batch_rank == 0)
    return {w.Call("GATHER_ND", {w.input(0), tuples}, w.result_type())};
  const Ints sizes = SizesOf(tuples);
  const int64_t batch = Product(sizes, 0, batch_rank);
  const int64_t count = Product(sizes, batch_rank, sizes.size() - 1);
  Value* samples = w.Broadcast(w.Int32s(w.Positions(batch), {batch, 1, 1}),
                               {batch, count, 1});
  tuples =
      w.Concat({samples, w.Reshape(tuples, {batch, count, sizes.back()})}, 2);

  const Ints data = SizesOf(w.input(0));
  Ints shape = {Product(data, 0, batch_rank)};
  for (int64_t i = 0; i < sizes.back(); ++i)
    shape.push_back(data[batch_rank + i]);
  shape.push_back(Product(data, batch_rank + sizes.back()));
  Value* rows =
      w.Call("GATHER_ND", {w.Reshape(w.input(0), shape), tuples},
             TensorType(ElementOf(w.input(0)), {batch, count, shape.back()}));
  return {w.Reshape(rows, w.result_sizes())};
}

struct ScatterReduction {
  std::string_view name;
  std::string_view of_segments;
  std::string_view of_two;
};

constexpr ScatterReduction kReductions[] = {
    {"add", "UNSORTED_SEGMENT_SUM", "ADD"},
    {"mul", "UNSORTED_SEGMENT_PROD", "MUL"},
    {"max", "UNSORTED_SEGMENT_MAX", "MAXIMUM"},
    {"min", "UNSORTED_SEGMENT_MIN", "MINIMUM"}};

// Takes data and updates as rows of `width`, with update i for row `places[i]`.
// SCATTER_ND does not serve, as it adds up the updates of one row where ONNX
// Runtime keeps the last.
Value* Scatter(Writer& w, Value* places, int64_t width) {
  const Ints sizes = SizesOf(w.input(0));
  RequireWellFormed(width > 0);
  const int64_t rows = Product(sizes) / width;
  places = Flattened(w, places);
  const int64_t count = SizesOf(places).front();
  Value* data = w.Reshape(w.input(0), {rows, width});
  Value* updates = w.Reshape(w.input(2), {count, width});
  Value* num_rows = w.Int32s({rows});
  const auto from = [&](int64_t first, int64_t length) {
    Value* ones = w.Broadcast(w.Int32s({1}, {}), {length});
    return w.Map("ADD",
                 {w.Call("CUMSUM", {ones, w.Int32s({0}, {})}, ones->type()),
                  w.Int32s({first - 1}, {})});
  };
  // Update i has the number `rows` + i. This finds the last update of each row;
  // a row without one gets a number below `rows`.
  Value* last =
      w.Call("UNSORTED_SEGMENT_MAX", {from(rows, count), places, num_rows},
             TensorType(kI32, {rows}));

  const std::string name = w.String("reduction", "none");
  if (name == "none") {
    Value* sources = w.Map("MAXIMUM", {last, from(0, rows)});
    return w.Reshape(w.Gather(w.Concat({data, updates}, 0), sources, 0), sizes);
  }
  const auto* reduction =
      std::ranges::find(kReductions, name, &ScatterReduction::name);
  RequireWellFormed(reduction != std::end(kReductions));
  Value* totals =
      w.Call(reduction->of_segments, {updates, places, num_rows}, data->type());
  Value* is_hit =
      w.Reshape(w.Compare("GREATER_EQUAL", last, num_rows), {rows, 1});
  return w.Reshape(
      w.Map("SELECT_V2",
            {is_hit, w.Map(reduction->of_two, {data, totals}), data}),
      sizes);
}

Values LowerScatterElements(Writer& w) {
  return {Scatter(w, FlatPlaces(w), 1)};
}

Values LowerScatterNd(Writer& w) {
  const Ints data = SizesOf(w.input(0));
  Value* tuples = IndexTuples(w, 0);
  const Ints sizes = SizesOf(tuples);
  const int64_t depth = sizes.back();
  const int64_t count = Product(sizes) / depth;
  Ints strides(depth);
  for (int64_t i = 0; i < depth; ++i) strides[i] = Product(data, i + 1, depth);
  Value* terms =
      w.Map("MUL", {w.Reshape(tuples, {count, depth}), w.Int32s(strides)});
  Value* places =
      w.Call("SUM", {terms, w.Int32s({1})}, TensorType(kI32, {count}));
  return {Scatter(w, places, Product(data, depth))};
}

}  // namespace

Table IndexingRows() {
  return {
      {"Gather", LowerGather},       {"GatherElements", LowerGatherElements},
      {"GatherND", LowerGatherNd},   {"ScatterElements", LowerScatterElements},
      {"ScatterND", LowerScatterNd},
  };
}

}  // namespace graphir::circle::lowering
