// Operators that move elements to places that are known ahead of a run.

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

using enum ElementType;

// For Flatten, Squeeze, Unsqueeze and their like.
Values AsReshape(Decomposer& s) {
  if (!IsReshape(s.node()) || s.node().op() == ops::kReshape) return {};
  Value* x = s.input(0);
  const Value* y = s.node().output(0);
  // The result's dynamic sizes are the input's, or products of them.
  Sizes sizes;
  if (s.node().op() == ops::kFlatten) {
    int64_t axis = s.Int("axis", 1);
    if (axis < 0) axis += RankOf(x);
    const Sizes all = s.ShapeOf(x);
    RequireWellFormed(axis >= 0 && axis <= RankOf(x));
    sizes = {Product({all.begin(), all.begin() + axis}),
             Product({all.begin() + axis, all.end()})};
  } else {
    const std::span<const Dim> from = x->type().dims();
    for (int64_t axis = 0; axis < RankOf(y); ++axis) {
      const Dim dim = DimOf(y, axis);
      const auto source = std::ranges::find(from, dim);
      if (!dim.is_static() && (!dim.is_known() || source == from.end()))
        return {};
      sizes.push_back(dim.is_static() ? dim.size()
                                      : s.SizeOf(x, source - from.begin()));
    }
  }
  return {Reshaped(s, x, sizes)};
}

// Without `allowzero`, a 0 would copy a size. So the first 0 becomes the -1
// that is worked out, and the others a 1 that is then broadcast to 0.
Values ReshapeWithoutZeros(Decomposer& s) {
  if (!s.Flag("allowzero")) return {};
  Value* is_zero = s.Cast(s.Call("Equal", {s[1], 0.0}), kI64);
  Value* rank =
      s.Call("Mul", {s.Call("CumSum", {is_zero, s.Scalar(0)}), is_zero});
  Value* is_first = s.Cast(s.Call("Equal", {rank, 1.0}), kI64);
  Value* sizes = s.Call(
      "Sub", {s.Call("Add", {s[1], is_zero}), s.Call("Mul", {is_first, 2.0})});
  return {s.Call("Expand", {s.Call("Reshape", {s[0], sizes}),
                            s.Call("Sub", {1.0, is_zero})})};
}

Values PartOfShape(Decomposer& s) {
  if (s.node().attributes().empty()) return {};
  return {s.Slice(s.Call("Shape", {s[0]}), 0, s.Int("start", 0),
                  s.Int("end", INT64_MAX))};
}

Values SplitBySlices(Decomposer& s) {
  const std::optional<SplitView> split = ViewSplit(s.node());
  if (!split) return {};
  const int64_t count = std::ssize(s.node().outputs());
  s.RequireRoom(0, static_cast<double>(count));
  Values parts;
  Size start = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Size size =
        split->sizes ? Size(At(*split->sizes, i))
        : split->sizes_input
            ? Size(s, s.Call("Gather", {split->sizes_input, s.List({i})}))
            : (s.SizeOf(split->input, split->axis) + (count - 1)) / count;
    const Size end = start + size;
    parts.push_back(s.Slice(split->input, split->axis, start, end));
    start = end;
  }
  return parts;
}

// For the opsets that cut only equal parts without being told their sizes.
Values SplitBySizes(Decomposer& s) {
  const std::optional<SplitView> split = ViewSplit(s.node());
  if (!split || !split->sizes || split->sizes_input ||
      s.node().attributes().Find("split"))
    return {};
  return s.Emit({ops::kSplit,
                 {split->input, s.List(*split->sizes)},
                 {{"axis", split->axis}},
                 split->sizes->size()});
}

Values NarrowerConcats(Decomposer& s) {
  const std::optional<ConcatView> concat = ViewConcat(s.node());
  int64_t most = 0;
  for (const OpForm& form : s.target().legal.FormsOf(s.node().op()))
    most = std::max(most, form.max_inputs);
  if (!concat || most < 2 || std::ssize(concat->inputs) <= most) return {};
  Values parts = s.inputs();
  while (parts.size() > 1) {
    Values joined;
    for (auto next = parts.begin(); next != parts.end();) {
      // The last round has room for some parts as they are.
      const int64_t excess = std::ssize(joined) + (parts.end() - next) - most;
      const int64_t count = std::min({most, parts.end() - next,
                                      std::ssize(parts) <= most
                                          ? most
                                          : std::max<int64_t>(excess + 1, 1)});
      joined.push_back(s.Concat({next, next + count}, concat->axis));
      next += count;
    }
    parts = std::move(joined);
  }
  return parts;
}

Value* Gathered(Decomposer& s, Value* x, int64_t axis, const Ints& sources) {
  return s.Call("Gather", {x, s.List(sources)}, {{"axis", axis}});
}

Values SliceByGathers(Decomposer& s) {
  const std::optional<SliceView> slice = ViewSlice(s.node());
  if (!slice) return {};
  Value* x = slice->input;
  for (const auto& [axis, start, end, step] : slice->ranges) {
    const int64_t whole = x->type().dims()[axis].size();
    const int64_t count =
        DimOf(s.node().output(0), static_cast<int64_t>(axis)).size();
    if (whole < 0 || count < 0 || !start.has_size()) return {};
    const int64_t first = std::clamp<int64_t>(
        start.size() < 0 ? start.size() + whole : start.size(), 0,
        std::max<int64_t>(whole - 1, 0));
    Ints sources = s.Positions(count);
    for (int64_t& source : sources) source = first + source * step;
    x = Gathered(s, x, static_cast<int64_t>(axis), sources);
  }
  return {x};
}

// Calls `repeat` for each axis of size 1 that an Expand makes longer.
Values ExpandEachAxis(
    Decomposer& s,
    const std::function<Value*(Value*, int64_t, int64_t)>& repeat) {
  const Value* y = s.node().output(0);
  Value* x = s.Unsqueeze(s[0], Iota(RankOf(y) - RankOf(s[0])));
  for (int64_t axis = RankOf(y) - 1; axis >= 0; --axis) {
    const Dim wanted = DimOf(y, axis);
    if (wanted.is_known() && wanted == DimOf(x, axis)) continue;
    if (DimOf(x, axis) != 1 || wanted.size() <= 0) return {};
    x = repeat(x, axis, wanted.size());
  }
  return {x};
}

// Combines `x` with what changes nothing, which has the shape to broadcast to.
Value* Broadcasted(Decomposer& s, Value* x, Value* ones) {
  return s.Call(ElementOf(x) == kBool ? "And" : "Mul", {x, ones});
}

Values ExpandByArithmetic(Decomposer& s) {
  return ExpandEachAxis(s, [&](Value* x, int64_t axis, int64_t size) {
    Ints sizes(RankOf(x) - axis, 1);
    sizes.front() = size;
    s.RequireRoom(static_cast<double>(size));
    return Broadcasted(s, x,
                       s.Constant(Tensor::FromDoubles(ElementOf(x), sizes,
                                                      std::vector(size, 1.0))));
  });
}

Values ExpandByGathers(Decomposer& s) {
  return ExpandEachAxis(s, [&](Value* x, int64_t axis, int64_t size) {
    s.RequireRoom(static_cast<double>(size));
    return Gathered(s, x, axis, Ints(size));
  });
}

Values ExpandByOnes(Decomposer& s) {
  const Tensor one = Tensor::Scalar(ElementOf(s[0]), 1).Reshaped({1});
  if (ViewInts(*s[1])) return {};
  return {Broadcasted(s, s[0],
                      s.Call("ConstantOfShape", {s[1]}, {{"value", one}}))};
}

Values FillByExpand(Decomposer& s) {
  const Tensor fill = s.Get("value", Tensor::Scalar(kF32, 0));
  RequireWellFormed(fill.num_elements() == 1);
  return {s.Call("Expand", {s.Constant(fill.Reshaped({})), s[0]})};
}

Values TileByConcats(Decomposer& s) {
  constexpr int64_t kMostCopies = 1024;
  Value* x = s[0];
  const Ints repeats = s.KnownInts(1);
  for (int64_t axis = 0; axis < std::ssize(repeats); ++axis) {
    if (repeats[axis] < 1 || repeats[axis] > kMostCopies) return {};
    x = s.Concat(Values(repeats[axis], x), axis);
  }
  return {x};
}

// What a Pad adds at the front of each axis, and then at the end of each.
Ints AmountsOf(Decomposer& s) {
  const int64_t rank = RankOf(s[0]);
  const Ints given =
      s.node().input(1) ? s.KnownInts(1) : s.Get<Ints>("pads", {});
  const Ints axes = s.node().input(3) ? s.KnownInts(3) : Iota(rank);
  RequireWellFormed(given.size() == 2 * axes.size());
  Require32Bits(given);
  Ints amounts(2 * rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    amounts[s.Axis(axes[i])] = given[i];
    amounts[rank + s.Axis(axes[i])] = given[axes.size() + i];
  }
  return amounts;
}

Values PadAllAxes(Decomposer& s) {
  if (!s.node().input(3)) return {};
  Values inputs = {s[0], s.List(AmountsOf(s))};
  if (s.node().input(2)) inputs.push_back(s[2]);
  return {s.Call("Pad", inputs, s.node().attributes())};
}

// The `count` elements that go before an axis of `x`, or after it.
Value* Margin(Decomposer& s, Value* x, int64_t axis, int64_t count,
              bool is_end) {
  const std::string mode = s.String("mode", "constant");
  if (mode == "constant") {
    Sizes sizes = s.ShapeOf(x);
    sizes[axis] = count;
    Value* given = s.node().input(2);
    return Filled(s, given ? s.AsScalar(given) : s.Like(x, s.Float("value")),
                  sizes);
  }
  if (mode == "edge") {
    s.RequireRoom(static_cast<double>(count));
    return s.Concat(Values(count, is_end ? s.Slice(x, axis, -1, INT64_MAX)
                                         : s.Slice(x, axis, 0, 1)),
                    axis);
  }
  Require(DimOf(x, axis).size() > count,
          "needs an axis that is longer than its margin");
  if (mode == "wrap")
    return is_end ? s.Slice(x, axis, 0, count)
                  : s.Slice(x, axis, -count, INT64_MAX);
  RequireWellFormed(mode == "reflect");
  return is_end ? s.Slice(x, axis, -2, -2 - count, -1)
                : s.Slice(x, axis, count, 0, -1);
}

Values PadByConcats(Decomposer& s) {
  Value* x = s[0];
  const Ints amounts = AmountsOf(s);
  const int64_t rank = RankOf(x);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = amounts[axis];
    const int64_t after = amounts[rank + axis];
    if (before < 0 || after < 0) {
      x = s.Slice(x, axis, std::max<int64_t>(-before, 0),
                  after < 0 ? after : INT64_MAX);
    }
    Values parts;
    if (before > 0) parts.push_back(Margin(s, x, axis, before, false));
    parts.push_back(x);
    if (after > 0) parts.push_back(Margin(s, x, axis, after, true));
    x = s.Concat(parts, axis);
  }
  return {x};
}

Values PadByGathers(Decomposer& s) {
  const std::string mode = s.String("mode", "constant");
  Value* x = s[0];
  const Ints amounts = AmountsOf(s);
  if (mode == "constant" ||
      std::ranges::any_of(amounts, [](int64_t n) { return n < 0; }))
    return {};
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    const int64_t added = amounts[axis] + amounts[RankOf(x) + axis];
    const int64_t size = DimOf(x, axis).size();
    if (added == 0) continue;
    if (size <= 0) return {};
    Ints sources = s.Positions(size + added);
    for (int64_t& source : sources)
      source = PaddedFrom(mode, source - amounts[axis], size);
    x = Gathered(s, x, axis, sources);
  }
  return {x};
}

Values MoveBlocks(Decomposer& s, bool to_space) {
  const int64_t block = s.Int("blocksize", 0);
  RequireWellFormed(block > 0 && block <= INT16_MAX && RankOf(s[0]) == 4);
  const bool blocks_first = s.String("mode", "DCR") == "DCR";
  const Sizes from = s.ShapeOf(s[0]);
  const Size depth = to_space ? from[1] / (block * block) : from[1];
  const Size height = to_space ? from[2] : from[2] / block;
  const Size width = to_space ? from[3] : from[3] / block;
  // From the deep side to [sample, depth, height, block, width, block].
  const Ints order =
      blocks_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3};
  const Sizes spread = {from[0], depth, height, block, width, block};
  if (!to_space) {
    Value* moved = s.Transpose(Reshaped(s, s[0], spread), InverseOrder(order));
    return {
        Reshaped(s, moved, {from[0], depth * (block * block), height, width})};
  }
  const std::vector<Size> deep = Permuted(spread, InverseOrder(order));
  Value* moved =
      s.Transpose(Reshaped(s, s[0], {deep.begin(), deep.end()}), order);
  return {Reshaped(s, moved, {from[0], depth, height * block, width * block})};
}

}  // namespace

Table MovementRows() {
  using S = Decomposer&;
  return {
      {std::nullopt, AsReshape},
      {Op("Concat"), NarrowerConcats},
      {Op("ConstantOfShape"), FillByExpand},
      {Op("DepthToSpace"), [](S s) { return MoveBlocks(s, true); }},
      {Op("Expand"), ExpandByArithmetic},
      {Op("Expand"), ExpandByGathers},
      {Op("Expand"), ExpandByOnes},
      {Op("Identity"), [](S s) { return Values{s[0]}; }},
      {Op("Pad"), PadAllAxes},
      {Op("Pad"), PadByGathers},
      {Op("Pad"), PadByConcats},
      {Op("Reshape"), ReshapeWithoutZeros},
      {Op("Shape"), PartOfShape},
      {Op("Slice"), SliceByGathers},
      {Op("SpaceToDepth"), [](S s) { return MoveBlocks(s, false); }},
      {Op("Split"), SplitBySizes},
      {Op("Split"), SplitBySlices},
      {Op("Tile"), TileByConcats},
  };
}

}  // namespace graphir::legalize
