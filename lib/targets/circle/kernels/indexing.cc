// Slices, and operators that read or write elements at computed positions.

#include <algorithm>
#include <bit>
#include <cfloat>
#include <limits>
#include <utility>

#include "lib/eval/cpu/memory.h"
#include "lib/eval/meter.h"
#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

constexpr int64_t kFar = std::numeric_limits<int64_t>::max();
// It bounds the depth of the kernels that recurse once for each axis.
constexpr size_t kMostRank = 64;

Ints ListFor(const Tensor& list, size_t length) {
  Require(std::cmp_equal(list.num_elements(), length), "expected ", length,
          " numbers, found ", list.type());
  return IntsOf(list);
}

Tensor WithLastAxis(const Tensor& x) {
  return Standard("Unsqueeze", {x, Tensor::Int64s({-1})});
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
  const bool ends_are_lengths = args.Flag("offset");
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
    int64_t end = ends[i];
    if (ends_are_lengths) {
      const int64_t back = steps[i] > 0 ? 0 : 1;
      end = std::clamp(end, -kFar / 2, kFar / 2) +
            std::clamp(start < 0 ? start + size : start, -back, size - back);
    }
    // Going down from before the first element, ONNX's Slice takes that one.
    x = steps[i] < 0 && start < -size
            ? Sliced(x, axis, 0, 0)
            : Stepped(x, axis, start, open_end & bit ? edge : end, steps[i]);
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

void ReverseSequence(Args& args) {
  const Tensor& x = args[0];
  const size_t time = Axis(args.Int("seq_dim", 0), x.rank());
  const size_t batch = Axis(args.Int("batch_dim", 0), x.rank());
  Require(time != batch, "seq_dim and batch_dim are the same axis");
  std::vector<Tensor> rows;
  for (const int64_t length : ListFor(args[1], x.dims()[batch])) {
    const Tensor row = Sliced(x, batch, std::ssize(rows), 1);
    const Tensor head =
        Stepped(Sliced(row, time, 0, length), time, kFar, -kFar, -1);
    rows.push_back(
        Concatenated({head, Sliced(row, time, length, x.dims()[time] - length)},
                     static_cast<int64_t>(time)));
  }
  args.Return(rows.empty() ? x
                           : Concatenated(rows, static_cast<int64_t>(batch)));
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
  RequireRoom(static_cast<double>(x.dims()[0]) * kBytesPerTensor);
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
  dims.insert(dims.begin() + axis, 1);
  Ints along_axis(dims.size(), 1);
  along_axis[axis] = IntOf(args[1]);
  const Tensor hot =
      Standard("Equal", {Reshaped(Convert(args[0], ElementType::kI64), dims),
                         Counting(along_axis)});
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

void SparseToDense(Args& args) {
  args.Flag("validate_indices");
  Tensor indices = Indices(args, 0);
  if (indices.rank() < 2)
    indices = Reshaped(indices, {indices.num_elements(), 1});
  args.Return(Standard(
      "ScatterND", {Broadcast(Reshaped(args[3], {}), IntsOf(args[1])), indices,
                    Broadcast(args[2], {indices.dims()[0]})}));
}

// A negative id drops its part of the data: that goes to a spare segment.
void ReduceSegments(const Args& args, int64_t count, const char* reduction,
                    double start) {
  const Tensor& x = args[0];
  Ints ids = IntsOf(args[1]);
  Require(count >= 0 && count <= INT32_MAX && args[1].rank() <= x.rank(),
          "its segments do not fit its data");
  for (int64_t& id : ids) {
    Require(id < count, "segment ", id, " is out of range");
    if (id < 0) id = count;
  }
  Ints dims = {count + 1};
  dims.insert(dims.end(), x.dims().begin() + args[1].rank(), x.dims().end());
  const Tensor all =
      Standard("ScatterND",
               {Broadcast(ScalarLike(x, start), dims),
                WithLastAxis(Reshaped(Tensor::Int64s(ids), args[1].dims())), x},
               {{"reduction", reduction}});
  args.Return(Sliced(all, 0, 0, count));
}

void SegmentSum(Args& args) {
  const Ints ids = IntsOf(Indices(args, 1));
  Require(std::ranges::is_sorted(ids), "its segments are not sorted");
  ReduceSegments(args,
                 ids.empty() ? 0 : std::min<int64_t>(ids.back(), INT32_MAX) + 1,
                 "add", 0);
}

// An empty segment gets `real` in floats, and `whole` in integers.
void DefineSegments(KernelTable& table, std::string_view name,
                    const char* reduction, double real, double whole) {
  Define(table, name, [=](Args& args) {
    ReduceSegments(args, IntOf(args[2]), reduction,
                   IsFloat(args[0].element_type()) ? real : whole);
  });
}

Tensor WithDiagonal(const Tensor& matrices, const Tensor& diagonal) {
  Require(matrices.rank() >= 2, "expected matrices, found ", matrices.type());
  Ints dims = matrices.dims();
  const int64_t columns = dims.back();
  dims.pop_back();
  const int64_t rows = dims.back();
  dims.back() = std::min(rows, columns);
  Require(diagonal.dims() == dims, "its diagonal does not fit its matrices");
  Ints pads(2 * dims.size());
  pads.back() = rows - dims.back();
  return Standard(
      "Where", {Standard("Equal", {Counting({rows, 1}), Counting({columns})}),
                WithLastAxis(Standard("Pad", {diagonal, Tensor::Int64s(pads)})),
                matrices});
}

void MatrixDiag(Args& args) {
  Ints dims = args[0].dims();
  Require(!dims.empty(), "its diagonal is a scalar");
  dims.push_back(dims.back());
  args.Return(WithDiagonal(Broadcast(ScalarLike(args[0], 0), dims), args[0]));
}

}  // namespace

void AddIndexingKernels(KernelTable& table) {
  Define(table, "DYNAMIC_UPDATE_SLICE", DynamicUpdateSlice);
  Define(table, "EMBEDDING_LOOKUP", [](Args& args) {
    args.Return(Standard("Gather", {args[1], Indices(args, 0)}));
  });
  Define(table, "GATHER", Gather);
  Define(table, "GATHER_ND", [](Args& args) {
    args.Return(Standard("GatherND", {args[0], Indices(args, 1)}));
  });
  Define(table, "MATRIX_DIAG", MatrixDiag);
  Define(table, "MATRIX_SET_DIAG",
         [](Args& args) { args.Return(WithDiagonal(args[0], args[1])); });
  Define(table, "ONE_HOT", OneHot);
  Define(table, "REVERSE_SEQUENCE", ReverseSequence);
  Define(table, "REVERSE_V2", Reverse);
  Define(table, "SCATTER_ND", ScatterNd);
  Define(table, "SEGMENT_SUM", SegmentSum);
  Define(table, "SLICE", Slice);
  Define(table, "SPARSE_TO_DENSE", SparseToDense);
  Define(table, "STRIDED_SLICE", StridedSlice);
  DefineSegments(table, "UNSORTED_SEGMENT_MAX", "max", -FLT_MAX, INT32_MIN);
  DefineSegments(table, "UNSORTED_SEGMENT_MIN", "min", FLT_MAX, INT32_MAX);
  DefineSegments(table, "UNSORTED_SEGMENT_PROD", "mul", 1, 1);
  DefineSegments(table, "UNSORTED_SEGMENT_SUM", "add", 0, 0);
  Define(table, "WHERE", [](Args& args) {
    args.Return(Transposed(Standard("NonZero", {args[0]}), {1, 0}));
  });
}

}  // namespace graphir::cpu::circle
