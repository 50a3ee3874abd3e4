// Slices, and operators that read or write elements at computed positions.

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "lib/eval/circle/kernels.h"

namespace graphir::cpu::circle {
namespace {

constexpr int64_t kFar = std::numeric_limits<int64_t>::max();
// Of the kernels that recurse for each axis.
constexpr size_t kMostRank = 64;

Ints ListFor(const Tensor& list, size_t length) {
  Require(std::cmp_equal(list.num_elements(), length), "expected ", length,
          " numbers, found ", list.type().ToString());
  return IntsOf(list);
}

// As x[start:end:step] in Python.
Tensor Stepped(const Tensor& x, size_t axis, int64_t start, int64_t end,
               int64_t step) {
  return Standard("Slice", {x, Tensor::Int64s({start}), Tensor::Int64s({end}),
                            Tensor::Int64s({static_cast<int64_t>(axis)}),
                            Tensor::Int64s({step})});
}

void Slice(Args& args) {
  Tensor x = args[0];
  const Ints starts = ListFor(args[1], x.rank());
  const Ints sizes = ListFor(args[2], x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    Require(starts[axis] >= 0, "a start is negative");
    const int64_t rest = x.dims()[axis] - starts[axis];
    x = Sliced(x, axis, starts[axis], sizes[axis] == -1 ? rest : sizes[axis]);
  }
  args.Return(x);
}

// Entry i of the lists goes with bit i of the masks. An ellipsis stands for as
// many axes as the other entries leave.
void StridedSlice(Args& args) {
  if (args.Flag("offset")) Unsupported("offset");
  Tensor x = args[0];
  const Ints starts = IntsOf(args[1]);
  const Ints ends = ListFor(args[2], starts.size());
  const Ints steps = ListFor(args[3], starts.size());
  Require(starts.size() < 32, "it has too many entries");
  const auto mask = [&](std::string_view name) {
    return static_cast<uint32_t>(args.Int(name, 0)) &
           ((1U << starts.size()) - 1);
  };
  const uint32_t open_start = mask("begin_mask");
  const uint32_t open_end = mask("end_mask");
  const uint32_t ellipsis = mask("ellipsis_mask");
  const uint32_t added = mask("new_axis_mask") & ~ellipsis;
  const uint32_t dropped = mask("shrink_axis_mask");
  const size_t num_sliced = starts.size() - std::popcount(ellipsis | added);
  Require(std::popcount(ellipsis) <= 1 && num_sliced <= x.rank(),
          "its masks do not fit rank ", x.rank());

  Ints dims;
  size_t axis = 0;
  for (size_t i = 0; i < starts.size(); ++i) {
    const uint32_t bit = 1U << i;
    if (ellipsis & bit) {
      for (size_t left = x.rank() - num_sliced; left > 0; --left)
        dims.push_back(x.dims()[axis++]);
      continue;
    }
    if (added & bit) {
      dims.push_back(1);
      continue;
    }
    const int64_t size = x.dims()[axis];
    const int64_t edge = steps[i] > 0 ? kFar : -kFar;
    const int64_t start = open_start & bit ? -edge : starts[i];
    if (dropped & bit) {
      if (steps[i] <= 0)
        Unsupported("dropping an axis with a stride of ", steps[i]);
      x = Sliced(x, axis++,
                 open_start & bit ? 0
                 : start < 0      ? start + size
                                  : start,
                 1);
      continue;
    }
    // Going down from before the first element, ONNX's Slice takes that one.
    x = steps[i] < 0 && start < -size
            ? Sliced(x, axis, 0, 0)
            : Stepped(x, axis, start, open_end & bit ? edge : ends[i],
                      steps[i]);
    dims.push_back(x.dims()[axis++]);
  }
  dims.insert(dims.end(), x.dims().begin() + axis, x.dims().end());
  args.Return(Reshaped(x, std::move(dims)));
}

void Reverse(Args& args) {
  Tensor x = args[0];
  for (const int64_t axis : IntsOf(args[1]))
    x = Stepped(x, Axis(axis, x.rank()), kFar, -kFar, -1);
  args.Return(x);
}

// Unlike ONNX's, Circle's indices do not count from the end.
const Tensor& Indices(const Args& args, size_t index) {
  for (const int64_t position : IntsOf(args[index]))
    Require(position >= 0, "index ", position, " is negative");
  return args[index];
}

Tensor Gathered(const Tensor& x, const Tensor& indices, size_t axis,
                int64_t batch_rank) {
  if (batch_rank == 0)
    return Standard("Gather", {x, indices}, {{"axis", axis}});
  Require(x.dims()[0] == indices.dims()[0],
          "its indices and data differ in their batch");
  const auto row = [](const Tensor& whole, int64_t i) {
    return Reshaped(Sliced(whole, 0, i, 1),
                    Ints(whole.dims().begin() + 1, whole.dims().end()));
  };
  if (x.dims()[0] == 0) Unsupported("an empty batch");
  std::vector<Tensor> rows;
  for (int64_t i = 0; i < x.dims()[0]; ++i)
    rows.push_back(
        Gathered(row(x, i), row(indices, i), axis - 1, batch_rank - 1));
  return Stacked(std::move(rows), 0);
}

void Gather(Args& args) {
  const Tensor& indices = Indices(args, 1);
  const size_t axis = Axis(args.Int("axis", 0), args[0].rank());
  int64_t batch_rank = args.Int("batch_dims", 0);
  if (batch_rank < 0) batch_rank += std::ssize(indices.dims());
  Require(batch_rank >= 0 &&
              std::cmp_less_equal(batch_rank, std::min(axis, indices.rank())),
          "batch_dims is out of range");
  if (indices.rank() > kMostRank) Unsupported("rank ", indices.rank());
  args.Return(Gathered(args[0], indices, axis, batch_rank));
}

// An index out of range gives a row that is all off.
void OneHot(Args& args) {
  Ints dims = args[0].dims();
  const size_t axis = Axis(args.Int("axis", 0), dims.size() + 1);
  const int64_t depth = IntOf(args[1]);
  const Output<int64_t> positions({depth});
  std::iota(positions.data(), positions.data() + depth, 0);
  dims.insert(dims.begin() + axis, 1);
  Ints along(dims.size(), 1);
  along[axis] = depth;
  const Tensor hot =
      Standard("Equal", {Reshaped(Convert(args[0], ElementType::kI64), dims),
                         Reshaped(positions.Finish(), along)});
  args.Return(
      Standard("Where", {hot, Reshaped(args[2], {}), Reshaped(args[3], {})}));
}

// Starts are clamped so that the update fits.
Tensor Updated(const Tensor& x, const Tensor& update, const Ints& starts,
               size_t axis) {
  if (axis == x.rank()) return update;
  const int64_t size = update.dims()[axis];
  const int64_t room = x.dims()[axis] - size;
  Require(room >= 0, "its update is larger than its operand");
  const int64_t start = std::clamp<int64_t>(starts[axis], 0, room);
  return Concatenated(
      {Sliced(x, axis, 0, start),
       Updated(Sliced(x, axis, start, size), update, starts, axis + 1),
       Sliced(x, axis, start + size, room - start)},
      static_cast<int64_t>(axis));
}

void DynamicUpdateSlice(Args& args) {
  const Tensor& x = args[0];
  if (x.rank() > kMostRank) Unsupported("rank ", x.rank());
  RequireRank(args[1], x.rank());
  args.Return(Updated(x, args[1], ListFor(args[2], x.rank()), 0));
}

void ScatterNd(Args& args) {
  const Tensor zeros = Broadcast(ScalarLike(args[1], 0), IntsOf(args[2]));
  args.Return(Standard("ScatterND", {zeros, Indices(args, 0), args[1]},
                       {{"reduction", "add"}}));
}

}  // namespace

void AddIndexingKernels(KernelTable& table) {
  DefineMove(table, "DYNAMIC_UPDATE_SLICE", DynamicUpdateSlice);
  Define(table, "EMBEDDING_LOOKUP", [](Args& args) {
    args.Return(Standard("Gather", {args[1], Indices(args, 0)}));
  });
  DefineMove(table, "GATHER", Gather);
  DefineMove(table, "GATHER_ND", [](Args& args) {
    args.Return(Standard("GatherND", {args[0], Indices(args, 1)}));
  });
  Define(table, "ONE_HOT", OneHot);
  DefineMove(table, "REVERSE_V2", Reverse);
  Define(table, "SCATTER_ND", ScatterNd);
  DefineMove(table, "SLICE", Slice);
  DefineMove(table, "STRIDED_SLICE", StridedSlice);
  Define(table, "WHERE", [](Args& args) {
    args.Return(Transposed(Standard("NonZero", {args[0]}), {1, 0}));
  });
}

}  // namespace graphir::cpu::circle
