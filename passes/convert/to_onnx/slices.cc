// Operators that cut, reverse or extend axes.

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
constexpr int64_t kMostMaskBits = 32;

// The operands of one Slice.
class Cuts {
 public:
  void Add(int64_t axis, Size start, Size end, int64_t step = 1) {
    if (start.Is(0) && end.Is(kEnd) && step == 1) return;
    axes_.push_back(axis);
    starts_.push_back(start);
    ends_.push_back(end);
    steps_.push_back(step);
  }

  Value* Of(Converter& s, Value* x) const {
    if (axes_.empty()) return x;
    return s.Call("Slice", {x, s.List(starts_), s.List(ends_), s.List(axes_),
                            s.List(steps_)});
  }

 private:
  Ints axes_;
  Sizes starts_;
  Sizes ends_;
  Ints steps_;
};

// A size of -1 runs to the end.
void Slice(Converter& s) {
  const int64_t rank = RankOf(s[0]);
  const Sizes starts = s.EntriesOf(s[1], rank);
  const Sizes sizes = s.EntriesOf(s[2], rank);
  Cuts cuts;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Size end = starts[axis] + sizes[axis];
    cuts.Add(axis, starts[axis], IfLess(sizes[axis], 0, kEnd, end));
  }
  s.Return(cuts.Of(s, s[0]));
}

// The end for a negative step. Two cases need care: from a start before the
// first element, ONNX's Slice still takes that element; and ONNX Runtime reads
// the largest integer as "down to the front".
Size EndGoingDown(Size start, Size end, Size size) {
  if (!end.is_known() || end.number() > 0) end = Least(end, size);
  if (start.is_known() && start.number() >= -1) return end;
  return IfLess(start + size, 0, 0, end);
}

// With `offset`, an end counts from where the slice starts.
Size EndAfter(Size start, Size length, Size size, int64_t step) {
  const Size place = IfLess(start, 0, start + size, start);
  const Size last = step > 0 ? size : size - 1;
  return length + Least(Greatest(place, step > 0 ? 0 : -1), last);
}

// Bit i of each mask goes with entry i of the lists.
void StridedSlice(Converter& s) {
  Value* x = s[0];
  const Ints steps = KnownInts(s[3], "strides");
  const int64_t count = std::ssize(steps);
  RequireWellFormed(count <= kMostMaskBits);
  const Sizes starts = s.EntriesOf(s[1], count);
  const Sizes ends = s.EntriesOf(s[2], count);
  const bool is_relative = s.Flag("offset");
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask",
                           "new_axis_mask", "shrink_axis_mask"})
    s.Ignore(mask);
  const auto has = [&](std::string_view mask, int64_t i) {
    return (s.Int(mask) >> i & 1) != 0;
  };
  int64_t unnamed = RankOf(x);  // The axes that an ellipsis stands for.
  for (int64_t i = 0; i < count; ++i)
    unnamed -= has("ellipsis_mask", i) || has("new_axis_mask", i) ? 0 : 1;
  RequireWellFormed(unnamed >= 0);

  Cuts cuts;
  // Each dropped axis, counted without the earlier ones, and the index on it.
  std::vector<std::pair<int64_t, Size>> picks;
  Ints new_axes;
  int64_t axis = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t kept = axis - std::ssize(picks);
    if (has("ellipsis_mask", i)) {
      axis += std::exchange(unnamed, 0);
      continue;
    }
    if (has("new_axis_mask", i)) {
      new_axes.push_back(kept + std::ssize(new_axes));
      continue;
    }
    const int64_t step = steps[i];
    const Size start = !has("begin_mask", i) ? starts[i] : step > 0 ? 0 : -1;
    RequireWellFormed(step > 0 || (step < 0 && !has("shrink_axis_mask", i)));
    if (has("shrink_axis_mask", i)) {
      picks.emplace_back(kept, start);
    } else {
      const Size size = s.SizeOf(x, axis);
      Size end = is_relative ? EndAfter(start, ends[i], size, step) : ends[i];
      if (has("end_mask", i)) end = step > 0 ? kEnd : -kEnd;
      cuts.Add(axis, start, step > 0 ? end : EndGoingDown(start, end, size),
               step);
    }
    ++axis;
  }
  x = cuts.Of(s, x);
  for (const auto& [along, position] : picks)
    x = s.Call("Gather", {x, s.Scalar(position)}, {{"axis", along}});
  s.Return(s.Unsqueeze(x, new_axes));
}

void Reverse(Converter& s) {
  Cuts cuts;
  for (const int64_t axis : KnownInts(s[1], "axes"))
    cuts.Add(AxisIn(axis, RankOf(s[0])), -1, -kEnd, -1);
  s.Return(cuts.Of(s, s[0]));
}

// ONNX wants the batch and the time ahead of all other axes.
void ReverseSequence(Converter& s) {
  const int64_t rank = RankOf(s[0]);
  Ints order = {AxisIn(s.Int("batch_dim"), rank),
                AxisIn(s.Int("seq_dim"), rank)};
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  Value* reversed =
      s.Call("ReverseSequence", {s.Transpose(s[0], order), s.AsInt64(s[1])},
             {{"batch_axis", 0}, {"time_axis", 1}});
  s.Return(s.Transpose(reversed, InverseOrder(order)));
}

// The padding before and after each axis. Circle interleaves the two.
std::pair<Sizes, Sizes> MarginsOf(Converter& s) {
  const Sizes entries = s.EntriesOf(s[1], 2 * RankOf(s[0]));
  std::pair<Sizes, Sizes> margins;
  for (size_t i = 0; i < entries.size(); ++i)
    (i % 2 == 0 ? margins.first : margins.second).push_back(entries[i]);
  return margins;
}

void PadWithConstant(Converter& s) {
  const auto [before, after] = MarginsOf(s);
  s.Return(s.Pad(s[0], before, after, s.node().input(2)));
}

// Pad has no mode that mirrors the edge itself too, but for a margin of 1.
void MirrorPad(Converter& s) {
  const std::string mode = s.String("mode", "REFLECT");
  RequireWellFormed(mode == "REFLECT" || mode == "SYMMETRIC");
  const auto [before, after] = MarginsOf(s);
  const Sizes pads = Joined(before, after);
  const auto is_thin = [](Size size) { return size.Is(0) || size.Is(1); };
  if (mode == "REFLECT" || std::ranges::all_of(pads, is_thin)) {
    return s.Return(s.Call("Pad", {s[0], s.List(pads)},
                           {{"mode", mode == "REFLECT" ? "reflect" : "edge"}}));
  }
  Value* x = s[0];
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    if (before[axis].Is(0) && after[axis].Is(0)) continue;
    const Size size = s.SizeOf(s[0], axis);
    const Values runs = {s.Range(before[axis] - 1, -1, -1), s.Range(0, size),
                         s.Range(-1, -1 - after[axis], -1)};
    x = s.Call("Gather", {x, s.Concat(runs, 0)}, {{"axis", axis}});
  }
  s.Return(x);
}

// The start is clamped so that the update fits.
void DynamicUpdateSlice(Converter& s) {
  const int64_t rank = RankOf(s[0]);
  RequireWellFormed(RankOf(s[1]) == rank);
  Sizes before = s.EntriesOf(s[2], rank);
  Sizes after;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Size part = s.SizeOf(s[1], axis);
    const Size room = s.SizeOf(s[0], axis) - part;
    before[axis] = room.Is(0) ? 0 : Least(Greatest(before[axis], 0), room);
    after.push_back(room - before[axis]);
  }
  Value* ones =
      s.Call("Expand", {s.Constant(Tensor::Scalar(ElementType::kU8, 1)),
                        s.Call("Shape", {s[1]})});
  Value* is_updated = s.Cast(s.Pad(ones, before, after), ElementType::kBool);
  s.Return(s.Call("Where", {is_updated, s.Pad(s[1], before, after), s[0]}));
}

constexpr Operator kSliceOperators[] = {
    {"DYNAMIC_UPDATE_SLICE", "Pad, Where", DynamicUpdateSlice},
    {"MIRROR_PAD", "Pad or Gather", MirrorPad},
    {"PAD", "Pad", PadWithConstant},
    {"PADV2", "Pad", PadWithConstant},
    {"REVERSE_SEQUENCE", "ReverseSequence", ReverseSequence},
    {"REVERSE_V2", "Slice", Reverse},
    {"SLICE", "Slice", Slice},
    {"STRIDED_SLICE", "Slice, Gather, Unsqueeze", StridedSlice},
};

}  // namespace

Operators SliceOperators() { return kSliceOperators; }

}  // namespace graphir::to_onnx
