// Operators that make tensors, or rearrange them in a regular way.

#include <algorithm>
#include <optional>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

// LiteRT counts the steps in the operands' type, and ONNX Runtime in float64.
void RangeInType(Converter& s) {
  Value* start = s.AsScalar(s[0]);
  Value* limit = s.AsScalar(s[1]);
  Value* delta = s.AsScalar(s[2]);
  if (!IsFloat(ElementOf(start)))
    return s.Return(s.Call("Range", {start, limit, delta}));
  Value* count = s.Call("Div", {s.Call("Sub", {limit, start}), delta});
  Value* steps = s.Call("Range", {s.Like(start, 0), count, s.Like(start, 1)});
  s.Return(s.Call("Add", {start, s.Call("Mul", {steps, delta})}));
}

// The option `new_shape` is used only if no input lists the sizes.
void ReshapeOperand(Converter& s) {
  Ints stated = s.Get<Ints>("new_shape", {});
  if (stated == Ints{0}) stated.clear();  // An old spelling of a scalar.
  const bool is_listed = s.node().input(1) && RankOf(s[1]) == 1;
  Value* shape = is_listed ? s.AsInt64(s[1]) : s.List(stated);
  // The check can choose a size that fits a fixed shape, but it cannot solve a
  // formula for one.
  const std::optional<Ints> fixed = ViewInts(*shape);
  if (fixed && std::ranges::count(*fixed, -1) == 0)
    s[0]->set_type(s[0]->type().WithoutFormulas());
  s.Return(s.ReshapeTo(s[0], shape));
}

void Squeeze(Converter& s) {
  const Ints axes = DistinctAxes(s.Get<Ints>("squeeze_dims", {}), s[0]);
  // Without axes, both formats drop every axis of size 1.
  s.Return(axes.empty() ? s.Call("Squeeze", {s[0]}) : s.Squeeze(s[0], axes));
}

void Transpose(Converter& s) {
  Ints order = KnownInts(s[1], "permutation");
  for (int64_t& axis : order) axis = AxisIn(axis, std::ssize(order));
  s.Return(s.Transpose(s[0], order));
}

// The number of `parts`. Refuses unless `option` states the same number.
int64_t CountOf(Converter& s, std::span<Value* const> parts,
                std::string_view option) {
  RequireWellFormed(!parts.empty() && s.Int(option) == std::ssize(parts));
  return std::ssize(parts);
}

void Pack(Converter& s) {
  CountOf(s, s.node().inputs(), "values_count");
  const int64_t axis = s.Int("axis");
  Values parts = s.inputs();
  for (Value*& part : parts) part = s.Unsqueeze(part, {axis});
  s.Return(s.Concat(parts, axis));
}

Values SplitInto(Converter& s, Value* whole, int64_t axis, const Sizes& sizes) {
  return s.Emit(
      {Op("Split"), {whole, s.List(sizes)}, {{"axis", axis}}, sizes.size()});
}

void Unpack(Converter& s) {
  const int64_t axis = AxisIn(s.Int("axis"), RankOf(s[0]));
  const Sizes ones(CountOf(s, s.node().outputs(), "num"), 1);
  Value* axes = s.List({axis});
  for (Value* part : SplitInto(s, s[0], axis, ones))
    s.Return(s.Call("Squeeze", {part, axes}));
}

void Split(Converter& s) {
  const int64_t count = CountOf(s, s.node().outputs(), "num_splits");
  const int64_t axis = KnownInt(s[0], "axis");
  const Attributes attributes = {{"axis", axis}, {"num_outputs", count}};
  s.ReturnAll(
      s.Emit({Op("Split"), {s[1]}, attributes, static_cast<size_t>(count)}));
}

// A size of -1 takes what the others leave.
void SplitV(Converter& s) {
  const int64_t axis = KnownInt(s[2], "axis");
  Sizes sizes = s.EntriesOf(s[1], CountOf(s, s.node().outputs(), "num_splits"));
  Size rest = s.SizeOf(s[0], axis) - 1;
  for (const Size size : sizes) rest = rest - size;
  for (Size& size : sizes) size = IfLess(size, 0, rest, size);
  s.ReturnAll(SplitInto(s, s[0], axis, sizes));
}

void BroadcastArgs(Converter& s) {
  Sizes longer = s.EntriesOf(s[0]);
  Sizes shorter = s.EntriesOf(s[1]);
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  auto size = longer.end() - std::ssize(shorter);
  for (const Size other : shorter) {
    // Any size wins against a 1, even 0.
    *size = IfLess(*size, 1, *size, IfLess(1, *size, *size, other));
    ++size;
  }
  s.Return(s.Cast(s.List(longer), s.ResultElement()));
}

void Shape(Converter& s) {
  s.Ignore("out_type");
  s.Return(s.Cast(s.Call("Shape", {s[0]}), s.ResultElement()));
}

void Rank(Converter& s) {
  s.Return(
      s.Cast(s.Call("Size", {s.Call("Shape", {s[0]})}), s.ResultElement()));
}

// What SPACE_TO_BATCH_ND and its inverse have in common.
struct Blocks {
  explicit Blocks(Converter& s) : block(KnownInts(s[1], "block shape")) {
    const int64_t count = std::ssize(block);
    RequireWellFormed(count > 0 && RankOf(s[0]) > count &&
                      std::ranges::min(block) > 0);
    const Sizes margins = s.EntriesOf(s[2], 2 * count);
    before = after = Sizes(RankOf(s[0]), 0);
    for (int64_t i = 0; i < count; ++i) {
      before[1 + i] = margins[2 * i];
      after[1 + i] = margins[2 * i + 1];
    }
    rest = s.ShapeOf(s[0], 1 + count);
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

void SpaceToBatch(Converter& s) {
  const Blocks blocks(s);
  Value* padded = s.Pad(s[0], blocks.before, blocks.after);
  Sizes parted = {s.SizeOf(s[0], 0)};
  Sizes result = {parted[0] * Product(blocks.sizes())};
  for (const int64_t block : blocks.block) {
    const Size grid = s.SizeOf(padded, std::ssize(result)) / block;
    parted.insert(parted.end(), {grid, block});
    result.push_back(grid);
  }
  Value* moved =
      s.Transpose(s.Reshape(padded, Joined(parted, blocks.rest)), blocks.order);
  s.Return(s.Reshape(moved, Joined(result, blocks.rest)));
}

void BatchToSpace(Converter& s) {
  Blocks blocks(s);
  const Size num_blocks = Product(blocks.sizes());
  Sizes whole = {s.SizeOf(s[0], 0) / num_blocks};
  Sizes parted = Joined(blocks.sizes(), whole);
  for (const int64_t block : blocks.block) {
    const int64_t axis = std::ssize(whole);
    parted.push_back(s.SizeOf(s[0], axis));
    whole.push_back(parted.back() * block);
    blocks.before[axis] = 0 - blocks.before[axis];
    blocks.after[axis] = 0 - blocks.after[axis];
  }
  Value* moved = s.Transpose(s.Reshape(s[0], Joined(parted, blocks.rest)),
                             InverseOrder(blocks.order));
  s.Return(s.Pad(s.Reshape(moved, Joined(whole, blocks.rest)), blocks.before,
                 blocks.after));
}

constexpr Operator kShapeOperators[] = {
    {"BATCH_TO_SPACE_ND", "Reshape, Transpose, Pad", BatchToSpace},
    {"BROADCAST_ARGS", "Where", BroadcastArgs},
    {"BROADCAST_TO", "Expand",
     [](Converter& s) { s.Return(s.Call("Expand", {s[0], s.AsInt64(s[1])})); }},
    {"CONCATENATION", "Concat",
     [](Converter& s) {
       s.Return(s.Call("Concat", s.inputs(), {{"axis", s.Int("axis")}}));
     }},
    {"EXPAND_DIMS", "Unsqueeze",
     [](Converter& s) {
       s.Return(s.Unsqueeze(s[0], {KnownInt(s[1], "axis")}));
     }},
    {"FILL", "Expand",
     [](Converter& s) {
       s.Return(s.Call("Expand", {s.AsScalar(s[1]), s.AsInt64(s[0])}));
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
     [](Converter& s) { s.Return(s.Call("Tile", {s[0], s.AsInt64(s[1])})); }},
    {"TRANSPOSE", "Transpose", Transpose},
    {"UNPACK", "Split, Squeeze", Unpack},
};

}  // namespace

Operators ShapeOperators() { return kShapeOperators; }

}  // namespace graphir::to_onnx
