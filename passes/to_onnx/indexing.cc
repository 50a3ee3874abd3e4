// Operators that read or write elements at computed positions. A negative
// index is an error in Circle, so it may count from the end here.

#include <algorithm>

#include "passes/layout/order.h"
#include "passes/to_onnx/kernel_types.h"
#include "passes/to_onnx/operators.h"
#include "passes/to_onnx/size.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

// `length` axes from `first` on move ahead of those from `to` on.
Ints MovingAhead(int64_t rank, int64_t to, int64_t first, int64_t length) {
  Ints order = layout::IdentityOrder(rank);
  std::rotate(order.begin() + to, order.begin() + first,
              order.begin() + first + length);
  return order;
}

// GatherND has batch axes, but indexes only the axis that follows them.
void Gather(Site& s) {
  Value* indices = ElementOf(s[1]) == kI32 ? s[1] : s.AsInt64(s[1]);
  int64_t batch = s.Int("batch_dims");
  if (batch < 0) batch += RankOf(indices);
  if (batch == 0)
    return s.Return(
        s.Emit("Gather", {s[0], indices}, {{"axis", s.Int("axis")}}));
  const int64_t rank = RankOf(s[0]);
  const int64_t axis = AxisIn(s.Int("axis"), rank);
  const int64_t picked = RankOf(indices) - batch;
  RequireWellFormed(batch > 0 && batch <= axis && picked >= 0);
  Value* y = s.Emit("GatherND",
                    {s.Transpose(s[0], MovingAhead(rank, batch, axis, 1)),
                     s.Unsqueeze(s.AsInt64(indices), {-1})},
                    {{"batch_dims", batch}});
  s.Return(s.Transpose(
      y, MovingAhead(rank - 1 + picked, batch, batch + picked, axis - batch)));
}

// OneHot would count a negative index from the end, where Circle sets nothing.
void OneHot(Site& s) {
  const int64_t rank = RankOf(s[0]) + 1;
  const int64_t axis = AxisIn(s.Int("axis"), rank);
  Ints later_axes = layout::IdentityOrder(rank - axis);
  later_axes.erase(later_axes.begin());
  Value* classes = Range(s, 0, EntriesOf(s, s[1], 1).front());
  Value* is_hot = s.Emit("Equal", {s.Unsqueeze(s.AsInt64(s[0]), {axis}),
                                   s.Unsqueeze(classes, later_axes)});
  s.Return(s.Emit("Where", {is_hot, s.AsScalar(s[2]), s.AsScalar(s[3])}));
}

// A matrix of `count` rows of `start`, in which the parts of `data` are
// combined with the rows that `rows` names. ONNX Runtime's ScatterND would
// combine them on several threads at once.
Value* Combined(Site& s, Value* data, Value* rows, Size count, Size width,
                const char* reduction, double start) {
  Value* parts = Reshape(s, data, {-1, width});
  return s.Emit(
      "ScatterElements",
      {s.Emit("Expand", {s.Like(data, start), ListOf(s, {count, width})}),
       s.Emit("Expand", {Reshape(s, rows, {-1, 1}), s.Emit("Shape", {parts})}),
       parts},
      {{"reduction", reduction}});
}

void ScatterNd(Site& s) {
  const Sizes shape = EntriesOf(s, s[2]);
  const int64_t depth = StatedSize(s[0], -1, "index depth");
  RequireWellFormed(depth <= std::ssize(shape));
  Sizes strides(depth, 1);
  Size count = 1;
  for (int64_t axis = depth - 1; axis >= 0; --axis) {
    strides[axis] = count;
    count = count * shape[axis];
  }
  Value* rows = s.Emit("MatMul", {s.AsInt64(s[0]), ListOf(s, strides)});
  const Size width = Product(Sizes(shape.begin() + depth, shape.end()));
  s.Return(Reshape(s, Combined(s, s[1], rows, count, width, "add", 0), shape));
}

// The data with a negative id lands in a spare last row.
void ReduceSegments(Site& s, Size count, const char* reduction, double start) {
  const Sizes item = SizesOf(s, s[0], RankOf(s[1]));
  Value* ids = s.AsInt64(s[1]);
  Value* all = Combined(s, s[0], s.Emit("Max", {ids, s.Like(ids, -1)}),
                        count + 1, Product(item), reduction, start);
  Value* kept = s.Emit("Slice", {all, s.List({0}), s.List({-1})});
  s.Return(Reshape(s, kept, Joined({count}, item)));
}

void SegmentSum(Site& s) {
  Value* ids = s.Emit("Concat", {s.List({-1}), s.AsInt64(s[1])}, {{"axis", 0}});
  ReduceSegments(s, Size(s, s.Emit("ReduceMax", {ids})) + 1, "add", 0);
}

void UnsortedSegments(Site& s, const char* reduction, double start) {
  ReduceSegments(s, EntriesOf(s, s[2], 1).front(), reduction, start);
}

void ExtremeOfSegments(Site& s, bool is_max) {
  RequireWellFormed(ElementOf(s[0]) == kF32 || ElementOf(s[0]) == kI32);
  UnsortedSegments(s, is_max ? "max" : "min",
                   StartOfExtreme(ElementOf(s[0]), is_max));
}

void SparseToDense(Site& s) {
  s.Ignore("validate_indices");
  Value* indices = s.AsInt64(s[0]);
  if (RankOf(indices) < 2) indices = Reshape(s, indices, {-1, 1});
  s.Return(
      s.Emit("ScatterND",
             {s.Emit("Expand", {s.AsScalar(s[3]), s.AsInt64(s[1])}), indices,
              s.Emit("Expand", {s[2], SizeOf(s, indices, 0).In(s)})}));
}

// Column j takes element j of `diagonal` in row j, and else what `rest` has.
Value* OnDiagonal(Site& s, Value* diagonal, Value* rest, Size rows,
                  Size columns) {
  const Sizes none(RankOf(diagonal), 0);
  Sizes missing = none;
  const Size length = SizeOf(s, diagonal, -1);
  missing.back() = columns - length;
  Value* is_on = s.Emit(
      "Equal", {s.Unsqueeze(Range(s, 0, rows), {1}), Range(s, 0, columns)});
  return s.Emit(
      "Where",
      {is_on, s.Unsqueeze(Pad(s, diagonal, none, missing), {-2}), rest});
}

void MatrixDiag(Site& s) {
  const Size size = SizeOf(s, s[0], -1);
  s.Return(OnDiagonal(s, s[0], s.Like(s[0], 0), size, size));
}

void MatrixSetDiag(Site& s) {
  const Size rows = SizeOf(s, s[0], -2);
  s.Return(OnDiagonal(s, s[1], s[0], rows, SizeOf(s, s[0], -1)));
}

void Where(Site& s) {
  RequireWellFormed(RankOf(s[0]) > 0);
  s.Return(
      s.Emit("Transpose", {s.Emit("NonZero", {s[0]})}, {{"perm", Ints{1, 0}}}));
}

constexpr Operator kIndexingOperators[] = {
    {"EMBEDDING_LOOKUP", "Gather",
     [](Site& s) { s.Return(s.Emit("Gather", {s[1], s[0]})); }},
    {"GATHER", "Gather or GatherND", Gather},
    {"GATHER_ND", "GatherND",
     [](Site& s) { s.Return(s.Emit("GatherND", {s[0], s.AsInt64(s[1])})); }},
    {"MATRIX_DIAG", "Where", MatrixDiag},
    {"MATRIX_SET_DIAG", "Where", MatrixSetDiag},
    {"ONE_HOT", "Equal, Where", OneHot},
    {"SCATTER_ND", "ScatterElements", ScatterNd},
    {"SEGMENT_SUM", "ScatterElements", SegmentSum},
    {"SPARSE_TO_DENSE", "ScatterND", SparseToDense},
    {"UNSORTED_SEGMENT_MAX", "ScatterElements",
     [](Site& s) { ExtremeOfSegments(s, true); }},
    {"UNSORTED_SEGMENT_MIN", "ScatterElements",
     [](Site& s) { ExtremeOfSegments(s, false); }},
    {"UNSORTED_SEGMENT_PROD", "ScatterElements",
     [](Site& s) { UnsortedSegments(s, "mul", 1); }},
    {"UNSORTED_SEGMENT_SUM", "ScatterElements",
     [](Site& s) { UnsortedSegments(s, "add", 0); }},
    {"WHERE", "NonZero", Where},
};

}  // namespace

Operators IndexingOperators() { return kIndexingOperators; }

}  // namespace graphir::to_onnx
