// Operators that choose elements by their positions.

#include <optional>
#include <string>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

using enum ElementType;

Value* Masked(Decomposer& s, Value* mask, Value* x) {
  return ElementOf(x) == kBool ? s.Call("And", {mask, x})
                               : s.Call("Where", {mask, x, 0.0});
}

Values Trilu(Decomposer& s) {
  Value* diagonal = Positions(s, s.SizeOf(s.input(0), -2), 1);
  Value* columns = Positions(s, s.SizeOf(s.input(0), -1));
  if (Value* offset = s.node().input(1)) {
    // Adding a huge offset would overflow.
    const std::optional<Ints> known = ViewInts(*offset);
    if (known && std::in_range<int32_t>(At(*known, 0))) {
      diagonal = s.Call("Add", {diagonal, s.AsScalar(offset)});
    } else {
      columns =
          s.Call("Sub", {columns, std::exchange(diagonal, s.AsScalar(offset))});
    }
  }
  Value* mask =
      s.Call(s.Int("upper", 1) != 0 ? "GreaterOrEqual" : "LessOrEqual",
             {columns, diagonal});
  return {Masked(s, mask, s.input(0))};
}

Values EyeLike(Decomposer& s) {
  RequireWellFormed(s.node().output(0));
  const Sizes sizes = s.ShapeOf(s.input(0));
  Value* diagonal =
      s.Call("Add", {Positions(s, At(sizes, 0), 1), s.List({s.Int("k", 0)})});
  return {s.Cast(s.Call("Equal", {Positions(s, At(sizes, 1), 0), diagonal}),
                 ElementOf(s.node().output(0)))};
}

Values OneHot(Decomposer& s) {
  const int64_t rank = RankOf(s.node().output(0));
  const int64_t axis = AxisIn(s.Int("axis", -1), rank);
  const int64_t depth = DimOf(s.node().output(0), axis).size();
  Require(depth >= 0, "needs a constant depth");
  Value* indices = s.Unsqueeze(s.Cast(s.input(0), kI64), {axis});
  Value* from_end = s.Call("Add", {indices, static_cast<double>(depth)});
  indices =
      s.Call("Where", {s.Call("Less", {indices, 0.0}), from_end, indices});
  Value* is_hot =
      s.Call("Equal", {indices, Positions(s, depth, rank - 1 - axis)});
  const Values values = s.Split(s.input(2), 0, {1, 1});
  return {s.Call("Where", {is_hot, values[1], values[0]})};
}

Values Hardmax(Decomposer& s) {
  const int64_t axis = s.Axis(s.Int("axis", -1));
  Value* best = s.Call("ArgMax", {s.input(0)}, {{"axis", axis}});
  Value* positions =
      Positions(s, s.SizeOf(s.input(0), axis), RankOf(s.input(0)) - 1 - axis);
  return {s.Cast(s.Call("Equal", {best, positions}), ElementOf(s.input(0)))};
}

// Along one axis, a neighbour of each place that a grid samples.
struct Neighbour {
  Value* index;
  Value* weight;
};

std::vector<Neighbour> NeighboursOf(Decomposer& s, Value* coordinate,
                                    int64_t size) {
  const std::string mode = s.String("mode", "linear");
  const std::string padding = s.String("padding_mode", "zeros");
  Require(mode == "linear" || mode == "nearest", "needs the mode ", mode);
  Require(padding == "zeros" || padding == "border", "needs the padding ",
          padding);
  const auto last = static_cast<double>(size - 1);
  const double span = s.Flag("align_corners") ? last : last + 1;
  Value* place =
      s.Call("Add", {s.Call("Mul", {coordinate, span / 2}), last / 2});
  if (padding == "border") place = s.Call("Clip", {place, 0.0, last});
  const auto neighbour = [&](Value* at, Operand weight) -> Neighbour {
    // Clip alone would keep a NaN, which makes no valid index.
    Value* counts = s.Call("Equal", {at, s.Call("Clip", {at, 0.0, last})});
    return {s.Cast(s.Call("Where", {counts, at, 0.0}), kI32),
            s.Call("Mul", {s.Cast(counts, ElementOf(at)), weight})};
  };
  if (mode == "nearest") return {neighbour(s.Call("Round", {place}), 1.0)};
  Value* below = s.Call("Floor", {place});
  Value* above = s.Call("Add", {below, 1.0});
  return {neighbour(below, s.Call("Sub", {above, place})),
          neighbour(above, s.Call("Sub", {place, below}))};
}

Values GridSample(Decomposer& s) {
  const Ints sizes = SizesFrom(s.input(0), 1);
  Require(sizes.size() == 4, "needs two spatial axes");
  const Size batch = s.SizeOf(s.input(0), 0);
  const int64_t height = sizes[2];
  const int64_t width = sizes[3];
  Value* pixels =
      s.Reshape(s.Transpose(s.input(0), {0, 2, 3, 1}), {-1, sizes[1]});
  const Values grid = s.Split(s.input(1), 3, {1, 1});
  Value* first_rows = s.Call("Mul", {s.Cast(Positions(s, batch, 3), kI32),
                                     static_cast<double>(height)});
  const std::vector<Neighbour> columns = NeighboursOf(s, grid[0], width);
  Values terms;
  for (const Neighbour& row : NeighboursOf(s, grid[1], height)) {
    Value* start = s.Call("Mul", {s.Call("Add", {first_rows, row.index}),
                                  static_cast<double>(width)});
    for (const Neighbour& column : columns) {
      Value* indices = s.Squeeze(s.Call("Add", {start, column.index}), {3});
      terms.push_back(
          s.Call("Mul", {s.Call("Gather", {pixels, indices}),
                         s.Call("Mul", {row.weight, column.weight})}));
    }
  }
  return {s.Transpose(s.Call("Sum", terms), {0, 3, 1, 2})};
}

}  // namespace

Table SelectionRows() {
  return {{Op("EyeLike"), EyeLike},
          {Op("GridSample"), GridSample},
          {Op("Hardmax"), Hardmax},
          {Op("OneHot"), OneHot},
          {Op("Trilu"), Trilu}};
}

}  // namespace graphir::legalize
