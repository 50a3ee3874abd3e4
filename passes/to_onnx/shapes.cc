// Operators that make tensors, or rearrange them in a regular way.

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "passes/layout/order.h"
#include "passes/to_onnx/operators.h"
#include "passes/to_onnx/size.h"

namespace graphir::to_onnx {
namespace {

// LiteRT counts the steps in the operands' type, and ONNX Runtime in float64.
void RangeInType(Site& s) {
  Value* start = s.AsScalar(s[0]);
  Value* limit = s.AsScalar(s[1]);
  Value* delta = s.AsScalar(s[2]);
  if (!IsFloat(ElementOf(start)))
    return s.Return(s.Emit("Range", {start, limit, delta}));
  Value* count = s.Emit("Div", {s.Emit("Sub", {limit, start}), delta});
  Value* steps = s.Emit("Range", {s.Like(start, 0), count, s.Like(start, 1)});
  s.Return(s.Emit("Add", {start, s.Emit("Mul", {steps, delta})}));
}

// The option counts only where no input lists the sizes.
void ReshapeOperand(Site& s) {
  Ints stated = s.Option<Ints>("new_shape", {});
  if (stated == Ints{0}) stated.clear();  // An old spelling of a scalar.
  const bool is_listed = s.node().input(1) && RankOf(s[1]) == 1;
  Value* shape = is_listed ? s.AsInt64(s[1]) : s.List(stated);
  // The check can choose a size that fits a fixed shape, but it cannot solve a
  // formula for one.
  const std::optional<Ints> fixed = ViewInts(*shape);
  if (fixed && std::ranges::count(*fixed, -1) == 0)
    s[0]->set_type(s[0]->type().WithoutFormulas());
  s.Return(Reshape(s, s[0], shape));
}

void Squeeze(Site& s) {
  std::set<int64_t> axes;
  for (const int64_t axis : s.Option<Ints>("squeeze_dims", {}))
    axes.insert(AxisIn(axis, RankOf(s[0])));
  Values inputs = {s[0]};
  if (!axes.empty()) inputs.push_back(s.List(Ints(axes.begin(), axes.end())));
  s.Return(s.Emit("Squeeze", std::move(inputs)));
}

void Transpose(Site& s) {
  Ints order = KnownInts(s[1], "permutation");
  for (int64_t& axis : order) axis = AxisIn(axis, std::ssize(order));
  s.Return(s.Transpose(s[0], order));
}

// The number of `parts`, which an option must repeat.
int64_t CountOf(Site& s, std::span<Value* const> parts,
                std::string_view option) {
  RequireWellFormed(!parts.empty() && s.Int(option) == std::ssize(parts));
  return std::ssize(parts);
}

void Pack(Site& s) {
  CountOf(s, s.node().inputs(), "values_count");
  const int64_t axis = s.Int("axis");
  Values parts = s.inputs();
  for (Value*& part : parts) part = s.Unsqueeze(part, {axis});
  s.Return(parts.size() == 1 ? parts.front()
                             : s.Emit("Concat", parts, {{"axis", axis}}));
}

Values SplitInto(Site& s, Value* whole, int64_t axis, const Sizes& sizes) {
  return s.Emit("Split", {whole, ListOf(s, sizes)}, {{"axis", axis}},
                sizes.size());
}

void Unpack(Site& s) {
  const int64_t axis = AxisIn(s.Int("axis"), RankOf(s[0]));
  const Sizes ones(CountOf(s, s.node().outputs(), "num"), 1);
  Value* axes = s.List({axis});
  for (Value* part : SplitInto(s, s[0], axis, ones))
    s.Return(s.Emit("Squeeze", {part, axes}));
}

void Split(Site& s) {
  const int64_t count = CountOf(s, s.node().outputs(), "num_splits");
  const int64_t axis = KnownInt(s[0], "axis");
  for (Value* part :
       s.Emit("Split", {s[1]}, {{"axis", axis}, {"num_outputs", count}}, count))
    s.Return(part);
}

// A size of -1 takes what the others leave.
void SplitV(Site& s) {
  const int64_t axis = KnownInt(s[2], "axis");
  Sizes sizes =
      EntriesOf(s, s[1], CountOf(s, s.node().outputs(), "num_splits"));
  Size rest = SizeOf(s, s[0], axis) - 1;
  for (const Size size : sizes) rest = rest - size;
  for (Size& size : sizes) size = IfLess(size, 0, rest, size);
  for (Value* part : SplitInto(s, s[0], axis, sizes)) s.Return(part);
}

void BroadcastArgs(Site& s) {
  Sizes longer = EntriesOf(s, s[0]);
  Sizes shorter = EntriesOf(s, s[1]);
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  auto size = longer.end() - std::ssize(shorter);
  for (const Size other : shorter) {
    // Any size wins against a 1, even 0.
    *size = IfLess(*size, 1, *size, IfLess(1, *size, *size, other));
    ++size;
  }
  s.Return(s.Cast(ListOf(s, longer), s.ResultElement()));
}

void Shape(Site& s) {
  s.Ignore("out_type");
  s.Return(s.Cast(s.Emit("Shape", {s[0]}), s.ResultElement()));
}

void Rank(Site& s) {
  s.Return(
      s.Cast(s.Emit("Size", {s.Emit("Shape", {s[0]})}), s.ResultElement()));
}

// What SPACE_TO_BATCH_ND and its inverse have in common.
struct Blocks {
  explicit Blocks(Site& s) : block(KnownInts(s[1], "block shape")) {
    const int64_t count = std::ssize(block);
    RequireWellFormed(count > 0 && RankOf(s[0]) > count &&
                      std::ranges::min(block) > 0);
    const Sizes margins = EntriesOf(s, s[2], 2 * count);
    before = after = Sizes(RankOf(s[0]), 0);
    for (int64_t i = 0; i < count; ++i) {
      before[1 + i] = margins[2 * i];
      after[1 + i] = margins[2 * i + 1];
    }
    rest = SizesOf(s, s[0], 1 + count);
    // From [batch, grid, block, grid, block, rest] to blocks ahead of the
    // batch.
    for (int64_t i = 0; i < count; ++i) order.push_back(2 + 2 * i);
    order.push_back(0);
    for (int64_t i = 0; i < count; ++i) order.push_back(1 + 2 * i);
    for (size_t i = 0; i < rest.size(); ++i) order.push_back(std::ssize(order));
  }

  Sizes sizes() const { return {block.begin(), block.end()}; }

  Ints block;
  Sizes before;
  Sizes after;
  Sizes rest;
  Ints order;
};

void SpaceToBatch(Site& s) {
  const Blocks blocks(s);
  Value* padded = Pad(s, s[0], blocks.before, blocks.after);
  Sizes parted = {SizeOf(s, s[0], 0)};
  Sizes result = {parted[0] * Product(blocks.sizes())};
  for (const int64_t block : blocks.block) {
    const Size grid = SizeOf(s, padded, std::ssize(result)) / block;
    parted.insert(parted.end(), {grid, block});
    result.push_back(grid);
  }
  Value* moved = s.Transpose(Reshape(s, padded, Joined(parted, blocks.rest)),
                             blocks.order);
  s.Return(Reshape(s, moved, Joined(result, blocks.rest)));
}

void BatchToSpace(Site& s) {
  Blocks blocks(s);
  Sizes whole = {SizeOf(s, s[0], 0) / Product(blocks.sizes())};
  Sizes parted = Joined(blocks.sizes(), whole);
  for (const int64_t block : blocks.block) {
    const int64_t axis = std::ssize(whole);
    parted.push_back(SizeOf(s, s[0], axis));
    whole.push_back(parted.back() * block);
    blocks.before[axis] = 0 - blocks.before[axis];
    blocks.after[axis] = 0 - blocks.after[axis];
  }
  Value* moved = s.Transpose(Reshape(s, s[0], Joined(parted, blocks.rest)),
                             layout::Inverse(blocks.order));
  s.Return(Pad(s, Reshape(s, moved, Joined(whole, blocks.rest)), blocks.before,
               blocks.after));
}

constexpr Operator kShapeOperators[] = {
    {"BATCH_TO_SPACE_ND", "Reshape, Transpose, Pad", BatchToSpace},
    {"BROADCAST_ARGS", "Where", BroadcastArgs},
    {"BROADCAST_TO", "Expand",
     [](Site& s) { s.Return(s.Emit("Expand", {s[0], s.AsInt64(s[1])})); }},
    {"CONCATENATION", "Concat",
     [](Site& s) {
       s.Return(s.Emit("Concat", s.inputs(), {{"axis", s.Int("axis")}}));
     }},
    {"EXPAND_DIMS", "Unsqueeze",
     [](Site& s) { s.Return(s.Unsqueeze(s[0], {KnownInt(s[1], "axis")})); }},
    {"FILL", "Expand",
     [](Site& s) {
       s.Return(s.Emit("Expand", {s.AsScalar(s[1]), s.AsInt64(s[0])}));
     }},
    {"PACK", "Unsqueeze, Concat", Pack},
    {"RANGE", "Range", RangeInType},
    {"RANK", "Shape, Size", Rank},
    {"RESHAPE", "Reshape", ReshapeOperand},
    {"SHAPE", "Shape", Shape},
    {"SPACE_TO_BATCH_ND", "Pad, Reshape, Transpose", SpaceToBatch},
    {"SPLIT", "Split", Split},
    {"SPLIT_V", "Split", SplitV},
    {"SQUEEZE", "Squeeze", Squeeze},
    {"TILE", "Tile",
     [](Site& s) { s.Return(s.Emit("Tile", {s[0], s.AsInt64(s[1])})); }},
    {"TRANSPOSE", "Transpose", Transpose},
    {"UNPACK", "Split, Squeeze", Unpack},
};

}  // namespace

Operators ShapeOperators() { return kShapeOperators; }

}  // namespace graphir::to_onnx
