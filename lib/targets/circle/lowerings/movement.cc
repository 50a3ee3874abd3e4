// Operators that move elements to places that are known ahead of a run.

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "lib/targets/circle/lowerings/builtins.h"
#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

constexpr int64_t kFar = std::numeric_limits<int32_t>::max();

// For each operator that keeps the elements in order. One size may be dynamic.
Values LowerReshape(Writer& w) {
  for (const char* name : {"allowzero", "axis", "axes"}) w.Ignore(name);
  const Type& type = w.result_type();
  Ints sizes;
  for (const Dim dim : type.dims())
    sizes.push_back(dim.is_static() ? dim.size() : -1);
  if (!type.rank() || std::ranges::count(sizes, -1) >
                          (std::ranges::count(sizes, 0) > 0 ? 0 : 1))
    w.RefuseAsUnknown();
  return {w.Call("RESHAPE", {w.input(0), w.Int32s(sizes)}, type)};
}

Values LowerTranspose(Writer& w) {
  w.Ignore("perm");
  const std::optional<TransposeView> view = ViewTranspose(w.node());
  if (!view) w.RefuseAsUnknown();
  if (view->input->type().is_static() ||
      view->permutation.size() > BuiltinNamed("TRANSPOSE").most_rank)
    return {w.Transpose(view->input, view->permutation)};
  return {w.Call("TRANSPOSE", {view->input, w.Int32s(view->permutation)},
                 w.result_type())};
}

Values LowerConcat(Writer& w) {
  w.Ignore("axis");
  const std::optional<ConcatView> view = ViewConcat(w.node());
  if (!view) w.RefuseAsUnknown();
  if (w.result_type().rank() > kMostDelegatedRank)
    return {w.Concat(w.inputs(), w.Axis(view->axis))};
  return {w.Call(
      "CONCATENATION", w.inputs(), w.result_type(),
      view->axis == 0 ? Attributes() : Attributes{{"axis", view->axis}})};
}

Values LowerSplit(Writer& w) {
  for (const char* name : {"axis", "num_outputs", "split"}) w.Ignore(name);
  const std::optional<SplitView> view = ViewSplit(w.node());
  if (!view || !view->sizes) w.RefuseAsUnknown();
  const Ints& sizes = *view->sizes;
  if (sizes.size() > 1 && sizes.front() > 0 &&
      std::ranges::count(sizes, sizes.front()) == std::ssize(sizes) &&
      DimOf(view->input, view->axis).is_static() &&
      RankOf(view->input) <= kMostDelegatedRank)
    return w.Split(view->input, w.Axis(view->axis), std::ssize(sizes));
  std::vector<Type> types;
  for (const Value* output : w.node().outputs())
    types.push_back(output->type());
  return w.CallForAll(
      "SPLIT_V", {view->input, w.Int32s(sizes), w.Int32s({view->axis}, {})},
      types, {{"num_splits", types.size()}});
}

// Where a range starts on an axis of `size`, as ONNX clamps that.
int64_t FirstIndex(const SliceView::Range& range, int64_t size) {
  const int64_t start = range.start.size();
  return std::clamp<int64_t>(start < 0 ? start + size : start, 0,
                             std::max<int64_t>(size - (range.step < 0), 0));
}

Value* SliceEachAxis(const Writer& w, const SliceView& view) {
  Value* x = view.input;
  for (const SliceView::Range& range : view.ranges) {
    x = w.Slice(x, range.axis, FirstIndex(range, OpenSizesOf(x)[range.axis]),
                w.open_result_sizes()[range.axis], range.step);
  }
  return x;
}

Values LowerSlice(Writer& w) {
  const std::optional<SliceView> view = ViewSlice(w.node());
  if (!view || !std::ranges::all_of(view->ranges, [](const auto& range) {
        return range.start.has_size() && range.end.has_size();
      }))
    w.RefuseAsUnknown();
  const std::span<const Dim> dims = view->input->type().dims();
  if (dims.size() > BuiltinNamed("STRIDED_SLICE").most_rank)
    return {SliceEachAxis(w, *view)};

  Ints starts(dims.size());
  Ints ends(dims.size());
  Ints steps(dims.size(), 1);
  // A bit that is set stands for the edge of that axis.
  int64_t open_starts = (1 << dims.size()) - 1;
  int64_t open_ends = open_starts;
  for (const SliceView::Range& range : view->ranges) {
    const auto& [axis, start, end, step] = range;
    const Dim size = dims[axis];
    // With a negative step, ONNX and Circle differ on a start that lies before
    // the first element.
    if (!size.is_static() && step < 0 && start.size() < -1) w.RefuseAsUnknown();
    starts[axis] = size.is_static() ? FirstIndex(range, size.size())
                                    : std::clamp(start.size(), -kFar, kFar);
    const int64_t reach =
        size.is_static() ? std::min(size.size(), kFar) : kFar - 1;
    steps[axis] = std::clamp(step, -reach - 1, reach + 1);
    open_starts ^= 1 << axis;
    if (step > 0 ? end.size() >= reach : end.size() < -reach) continue;
    ends[axis] = std::clamp(end.size(), -kFar, kFar);
    open_ends ^= 1 << axis;
  }
  Attributes options;
  if (open_starts != 0) options.Set("begin_mask", open_starts);
  if (open_ends != 0) options.Set("end_mask", open_ends);
  return {
      w.Call("STRIDED_SLICE",
             {view->input, w.Int32s(starts), w.Int32s(ends), w.Int32s(steps)},
             w.result_type(), std::move(options))};
}

Value* PadWithOwnElements(const Writer& w, std::string_view mode,
                          const Ints& before, const Ints& after) {
  Value* x = w.input(0);
  const Ints sizes = OpenSizesOf(x);
  Ints amounts;
  bool mirrors_once = mode == "reflect";
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    for (const int64_t amount : {before[axis], after[axis]}) {
      Require(amount >= 0, "needs to crop in mode ", mode);
      if (amount > 0 && sizes[axis] < 0) w.RefuseAsUnknown();
      mirrors_once &= amount == 0 || amount < sizes[axis];
      amounts.push_back(amount);
    }
  }
  if (mirrors_once) {
    return w.Call("MIRROR_PAD", {x, w.Int32s(amounts, {std::ssize(sizes), 2})},
                  w.result_type());
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (before[axis] + after[axis] == 0) continue;
    Ints sources = w.Positions(w.open_result_sizes()[axis]);
    for (int64_t& source : sources)
      source = PaddedFrom(mode, source - before[axis], sizes[axis]);
    x = w.Gather(x, w.Int32s(sources), axis);
  }
  return x;
}

Values LowerPad(Writer& w) {
  Value* x = w.input(0);
  const Ints pads = w.KnownInts(1);
  Require32Bits(pads);
  Ints before(RankOf(x));
  Ints after = before;
  const Ints axes = w.node().input(3) ? w.KnownInts(3) : Iota(RankOf(x));
  RequireWellFormed(pads.size() == 2 * axes.size() &&
                    Product(OpenSizesOf(x)) != 0 &&
                    w.result_type().is_static() == x->type().is_static());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[w.Axis(axes[i])] = pads[i];
    after[w.Axis(axes[i])] = pads[axes.size() + i];
  }
  const std::string mode = w.String("mode", "constant");
  if (mode == "edge" || mode == "reflect" || mode == "wrap")
    return {PadWithOwnElements(w, mode, before, after)};
  RequireWellFormed(mode == "constant");
  Value* fill = w.node().input(2);
  const std::optional<ScalarView> known =
      fill ? ViewScalar(*fill) : std::nullopt;
  const bool is_zero = !fill || (known && known->number == 0);
  return {w.Pad(x, before, after, is_zero ? nullptr : w.Reshape(fill, {}))};
}

Values LowerExpand(Writer& w) {
  if (w.result_type().is_static())
    return {w.Broadcast(w.input(0), w.result_sizes())};
  // Expand keeps an axis for which its list has 1, and BROADCAST_TO does not.
  Value* x = w.input(0);
  const Ints sizes = w.open_result_sizes();
  const auto dynamic = [&](size_t axis) {
    const int64_t from_end = static_cast<int64_t>(axis) - std::ssize(sizes);
    const int64_t own = RankOf(x) + from_end;
    if (own < 0 || DimOf(x, own) == 1) {
      const int64_t place = At(SizesOf(w.input(1)), 0) + from_end;
      return w.Slice(w.Cast(w.input(1), ElementType::kI32), 0, place, 1);
    }
    if (DimOf(x, own) != w.result_type().dims()[axis]) w.RefuseAsUnknown();
    return w.Measure(x, own, 1);
  };
  return {
      w.Call("BROADCAST_TO", {x, w.SizeList(sizes, dynamic)}, w.result_type())};
}

Values LowerShape(Writer& w) {
  const int64_t rank = RankOf(w.input(0));
  const auto bound = [&](std::string_view name, int64_t absent) {
    const int64_t axis = w.Int(name, absent);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t count = std::max<int64_t>(bound("end", rank) - start, 0);
  return {w.Cast(w.Measure(w.input(0), start, count), ElementType::kI64)};
}

Values LowerSize(Writer& w) {
  Value* sizes = w.Measure(w.input(0), 0, RankOf(w.input(0)));
  Value* count = w.Call("REDUCE_PROD", {sizes, w.Int32s({0})},
                        TensorType(ElementType::kI32, {}));
  return {w.Cast(count, ElementType::kI64)};
}

Values LowerConstantOfShape(Writer& w) {
  w.Ignore("value");
  const Tensor* given = w.node().attributes().Get<Tensor>("value");
  RequireWellFormed(!given || given->num_elements() == 1);
  Value* fill =
      w.Constant(given ? *given : Tensor::Scalar(ElementType::kF32, 0));
  fill = w.Reshape(fill, {});
  if (w.result_type().is_static()) return {w.Broadcast(fill, w.result_sizes())};
  return {w.Call("BROADCAST_TO", {fill, w.Cast(w.input(0), ElementType::kI32)},
                 w.result_type())};
}

Values LowerTile(Writer& w) {
  Value* x = w.input(0);
  if (RankOf(x) == 0) return {x};
  Value* repeats = ViewKnown(*w.input(1))
                       ? w.Int32s(w.KnownInts(1))
                       : w.Cast(w.input(1), ElementType::kI32);
  return {w.Call("TILE", {x, repeats}, w.result_type())};
}

// For the samples of a dynamic batch, so its numbers fit 32 bits.
Value* CountedInRun(const Writer& w) {
  const ElementType element = ElementOf(w.input(0));
  if (ViewInts(*w.input(0)) != Ints{0} || ViewInts(*w.input(2)) != Ints{1})
    w.RefuseAsUnknown();
  Value* limit = w.Reshape(w.Cast(w.input(1), ElementType::kI32), {});
  // RANGE fails where Range is empty.
  limit = w.Map("MAXIMUM", {limit, w.Number(limit, 0)});
  return w.Cast(w.Call("RANGE", {w.Number(limit, 0), limit, w.Number(limit, 1)},
                       w.result_type().WithElementType(ElementType::kI32)),
                element);
}

// As a running sum, so that a long range takes no room in the file.
Values LowerRange(Writer& w) {
  if (!w.result_type().is_static()) return {CountedInRun(w)};
  Value* one = w.Int32s({1}, {});
  Value* ones = w.Broadcast(one, w.result_sizes());
  Value* places = w.Call("CUMSUM", {ones, w.Int32s({0}, {})}, ones->type(),
                         {{"exclusive", 1}});
  Value* offsets =
      w.Map("MUL", {w.Cast(places, ElementOf(w.input(0))), w.input(2)});
  return {w.Map("ADD", {offsets, w.input(0)})};
}

Values LowerReverseSequence(Writer& w) {
  return {w.Call("REVERSE_SEQUENCE", {w.input(0), w.input(1)}, w.result_type(),
                 {{"seq_dim", w.Axis(w.Int("time_axis", 0))},
                  {"batch_dim", w.Axis(w.Int("batch_axis", 1))}})};
}

}  // namespace

Table MovementRows() {
  return {
      {"Concat", LowerConcat},
      {"ConstantOfShape", LowerConstantOfShape},
      {"Expand", LowerExpand},
      {"Flatten", LowerReshape},
      {"Identity", LowerReshape},
      {"Pad", LowerPad},
      {"Range", LowerRange},
      {"Reshape", LowerReshape},
      {"ReverseSequence", LowerReverseSequence},
      {"Shape", LowerShape},
      {"Size", LowerSize},
      {"Slice", LowerSlice},
      {"Split", LowerSplit},
      {"Squeeze", LowerReshape},
      {"Tile", LowerTile},
      {"Transpose", LowerTranspose},
      {"Unsqueeze", LowerReshape},
  };
}

}  // namespace graphir::circle::lowering
