// Operators that make tensors, or rearrange them in a regular way.

#include <algorithm>
#include <utility>

#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

using enum ElementType;

// LiteRT counts the steps in the operands' type, and ONNX Runtime in float64.
void RangeInType(Args& args) {
  const Tensor& start = args[0];
  if (!IsFloat(start.element_type()))
    return args.Return(Standard("Range", {start, args[1], args[2]}));
  const Tensor count =
      Standard("Div", {Standard("Sub", {args[1], start}), args[2]});
  const Tensor steps =
      Standard("Range", {ScalarLike(start, 0), count, ScalarLike(start, 1)});
  args.Return(Standard("Add", {start, Standard("Mul", {steps, args[2]})}));
}

// A list of sizes among the inputs overrides the option new_shape.
void Reshape(Args& args) {
  Ints dims = args.Get<Ints>("new_shape", Ints());
  if (dims == Ints{0}) dims.clear();  // How old files spell a scalar.
  const Tensor* sizes = args.Optional(1);
  if (sizes && sizes->rank() == 1) dims = IntsOf(*sizes);
  args.Return(
      Standard("Reshape", {args[0], Tensor::Int64s(dims)}, {{"allowzero", 1}}));
}

void Squeeze(Args& args) {
  const Ints axes = args.Get<Ints>("squeeze_dims", Ints());
  args.Return(Standard(
      "Squeeze", {args[0], axes.empty() ? Datum() : Tensor::Int64s(axes)}));
}

void Transpose(Args& args) {
  Ints order = IntsOf(args[1]);
  for (int64_t& axis : order)
    axis = static_cast<int64_t>(Axis(axis, args[0].rank()));
  args.Return(Transposed(args[0], order));
}

void RequireCount(const Args& args, std::string_view option, size_t count) {
  const int64_t stated = args.Int(option, 0);
  Require(count > 0 && std::cmp_equal(stated, count), option, " is ", stated,
          ", but it has ", count);
}

void ReturnParts(const Args& args, const Tensor& x, size_t axis,
                 const Ints& sizes) {
  const std::vector<Tensor> parts =
      Standard("Split", {x, Tensor::Int64s(sizes)}, {{"axis", axis}},
               args.num_outputs());
  for (size_t i = 0; i < parts.size(); ++i) args.Return(parts[i], i);
}

void Split(Args& args) {
  const size_t count = args.num_outputs();
  RequireCount(args, "num_splits", count);
  const Tensor& x = args[1];
  const size_t axis = Axis(IntOf(args[0]), x.rank());
  ReturnParts(args, x, axis,
              Ints(count, x.dims()[axis] / static_cast<int64_t>(count)));
}

void SplitV(Args& args) {
  RequireCount(args, "num_splits", args.num_outputs());
  const Tensor& x = args[0];
  const size_t axis = Axis(IntOf(args[2]), x.rank());
  Ints sizes = IntsOf(args[1]);
  int64_t rest = x.dims()[axis];
  for (const int64_t size : sizes) {
    Require(size >= -1 && size <= rest, "a size of ", size, " does not fit");
    rest -= std::max<int64_t>(size, 0);
  }
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end())
    *open = rest;
  ReturnParts(args, x, axis, sizes);
}

void Unpack(Args& args) {
  RequireCount(args, "num", args.num_outputs());
  Ints dims = args[0].dims();
  const size_t axis = Axis(args.Int("axis", 0), dims.size());
  const int64_t count = dims[axis];
  Require(std::cmp_equal(count, args.num_outputs()), "its axis has size ",
          count);
  dims.erase(dims.begin() + axis);
  for (int64_t i = 0; i < count; ++i)
    args.Return(Reshaped(Sliced(args[0], axis, i, 1), dims), i);
}

// Converts a [before, after] row for each axis from `first` on to ONNX's pads.
// A `sign` of -1 makes them crop.
Tensor PadsOf(const Tensor& rows, size_t rank, size_t first = 0,
              int64_t sign = 1) {
  const Ints amounts = IntsOf(rows);
  Require(rows.rank() == 2 && rows.dims()[1] == 2 &&
              first + amounts.size() / 2 <= rank,
          "paddings of ", rows.type(), " do not fit rank ", rank);
  Ints pads(2 * rank);
  for (size_t i = 0; i < amounts.size(); ++i) {
    Require(amounts[i] >= 0, "a padding is negative");
    pads[i % 2 * rank + first + i / 2] = sign * amounts[i];
  }
  return Tensor::Int64s(pads);
}

Tensor PadsOfAllAxes(const Args& args) {
  const size_t rank = args[0].rank();
  Require(std::cmp_equal(args[1].num_elements(), 2 * rank),
          "expected paddings for ", rank, " axes");
  return PadsOf(args[1], rank);
}

void Pad(Args& args) {
  args.Return(Standard("Pad", {args[0], PadsOfAllAxes(args),
                               args.Optional(2) ? args[2] : Datum()}));
}

void MirrorPad(Args& args) {
  const int64_t skip = args.String("mode", "REFLECT") == "REFLECT" ? 1 : 0;
  Tensor x = args[0];
  const Ints pads = PadsOfAllAxes(args).ToInts();
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.dims()[axis];
    const int64_t before = pads[axis];
    const int64_t after = pads[x.rank() + axis];
    if (before == 0 && after == 0) continue;
    Require(std::max(before, after) <= size - skip, "axis ", axis,
            " is too short to mirror");
    Ints positions;
    for (int64_t i = -before; i < size + after; ++i) {
      positions.push_back(i < 0      ? skip - 1 - i
                          : i < size ? i
                                     : 2 * size - 1 - skip - i);
    }
    x = Standard("Gather", {x, Tensor::Int64s(positions)}, {{"axis", axis}});
  }
  args.Return(x);
}

void MoveBlocks(const Args& args, std::string_view standard) {
  const Tensor moved = Standard(standard, {ChannelsFirst(args[0])},
                                {{"blocksize", args.Int("block_size", 0)}});
  args.Return(ChannelsLast(moved));
}

// A height and a width; 1 for the width of an input of rank 3.
Ints BlockOf(const Args& args) {
  const size_t rank = args[0].rank();
  Ints block = IntsOf(args[1]);
  Require((rank == 3 || rank == 4) && block.size() == rank - 2 &&
              std::ranges::min(block) > 0,
          "its block does not fit ", args[0].type());
  block.resize(2, 1);
  return block;
}

Ints InRank(size_t rank, Ints dims) {
  if (dims.size() > rank) dims.erase(dims.begin() + 2);
  if (dims.size() < rank) dims.insert(dims.begin() + 2, 1);
  return dims;
}

void SpaceToBatch(Args& args) {
  const Ints block = BlockOf(args);
  const Tensor x =
      Standard("Pad", {args[0], PadsOf(args[2], args[0].rank(), 1)});
  const Ints dims = InRank(4, x.dims());
  const int64_t height = dims[1] / block[0];
  const int64_t width = dims[2] / block[1];
  const Tensor moved = Transposed(
      Reshaped(x, {dims[0], height, block[0], width, block[1], dims[3]}),
      {2, 4, 0, 1, 3, 5});
  args.Return(Reshaped(moved, InRank(x.rank(), {Product(moved.dims(), 0, 3),
                                                height, width, dims[3]})));
}

void BatchToSpace(Args& args) {
  const Ints block = BlockOf(args);
  const Tensor& x = args[0];
  const Ints dims = InRank(4, x.dims());
  const int64_t batch = dims[0] / Product(block);
  const Tensor moved = Transposed(
      Reshaped(x, {block[0], block[1], batch, dims[1], dims[2], dims[3]}),
      {2, 3, 0, 4, 1, 5});
  const Tensor whole = Reshaped(
      moved, InRank(x.rank(),
                    {batch, dims[1] * block[0], dims[2] * block[1], dims[3]}));
  args.Return(Standard("Pad", {whole, PadsOf(args[2], x.rank(), 1, -1)}));
}

}  // namespace

void AddShapeKernels(KernelTable& table) {
  Define(table, "BATCH_TO_SPACE_ND", BatchToSpace);
  Define(table, "BROADCAST_ARGS", [](Args& args) {
    const Ints dims = BroadcastDims(IntsOf(args[0]), IntsOf(args[1]));
    args.Return(Convert(Tensor::Int64s(dims), args[0].element_type()));
  });
  Define(table, "BROADCAST_TO",
         [](Args& args) { args.Return(Broadcast(args[0], IntsOf(args[1]))); });
  Define(table, "CONCATENATION", [](Args& args) {
    RequireNoActivation(args);
    args.Return(Concatenated(args.Tensors(), args.Int("axis", 0)));
  });
  Define(table, "DEPTH_TO_SPACE",
         [](Args& args) { MoveBlocks(args, "DepthToSpace"); });
  Define(table, "EXPAND_DIMS", [](Args& args) {
    args.Return(
        Standard("Unsqueeze", {args[0], Tensor::Int64s({IntOf(args[1])})}));
  });
  Define(table, "FILL", [](Args& args) {
    args.Return(Broadcast(Reshaped(args[1], {}), IntsOf(args[0])));
  });
  Define(table, "MIRROR_PAD", MirrorPad);
  Define(table, "PACK", [](Args& args) {
    RequireCount(args, "values_count", args.num_inputs());
    args.Return(Stacked(args.Tensors(), args.Int("axis", 0)));
  });
  Define(table, "PAD PADV2", Pad);
  Define(table, "RANGE", RangeInType);
  Define(table, "RANK",
         [](Args& args) { args.Return(Tensor::Scalar(kI32, args[0].rank())); });
  Define(table, "RESHAPE", Reshape);
  Define(table, "SHAPE", [](Args& args) {
    args.Return(AsIndexType(args, "out_type", Tensor::Int64s(args[0].dims())));
  });
  Define(table, "SPACE_TO_BATCH_ND", SpaceToBatch);
  Define(table, "SPACE_TO_DEPTH",
         [](Args& args) { MoveBlocks(args, "SpaceToDepth"); });
  Define(table, "SPLIT", Split);
  Define(table, "SPLIT_V", SplitV);
  Define(table, "SQUEEZE", Squeeze);
  Define(table, "TILE",
         [](Args& args) { args.Return(Standard("Tile", {args[0], args[1]})); });
  Define(table, "TRANSPOSE", Transpose);
  Define(table, "UNPACK", Unpack);
}

}  // namespace graphir::cpu::circle
