// Operators that read or write elements at computed positions. A negative
// index is an error in Circle, so it may count from the end here.

#include <algorithm>

#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

// `length` axes from `first` on move ahead of those from `to` on.
Ints MovingAhead(int64_t rank, int64_t to, int64_t first, int64_t length) {
  Ints order = Iota(rank);
  std::rotate(order.begin() + to, order.begin() + first,
              order.begin() + first + length);
  return order;
}

// GatherND has batch axes, but indexes only the axis that follows them.
void Gather(Converter& s) {
  Value* indices = ElementOf(s[1]) == kI32 ? s[1] : s.AsInt64(s[1]);
  int64_t batch = s.Int("batch_dims");
  if (batch < 0) batch += RankOf(indices);
  if (batch == 0)
    return s.Return(
        s.Call("Gather", {s[0], indices}, {{"axis", s.Int("axis")}}));
  const int64_t rank = RankOf(s[0]);
  const int64_t axis = AxisIn(s.Int("axis"), rank);
  const int64_t picked = RankOf(indices) - batch;
  RequireWellFormed(batch > 0 && batch <= axis && picked >= 0);
  Value* y = s.Call("GatherND",
                    {s.Transpose(s[0], MovingAhead(rank, batch, axis, 1)),
                     s.Unsqueeze(s.AsInt64(indices), {-1})},
                    {{"batch_dims", batch}});
  s.Return(s.Transpose(
      y, MovingAhead(rank - 1 + picked, batch, batch + picked, axis - batch)));
}

// OneHot would count a negative index from the end, where Circle sets nothing.
void OneHot(Converter& s) {
  const int64_t rank = RankOf(s[0]) + 1;
  const int64_t axis = AxisIn(s.Int("axis"), rank);
  Value* classes = s.Range(0, s.EntriesOf(s[1], 1).front());
  Value* is_hot = s.Call("Equal", {s.Unsqueeze(s.AsInt64(s[0]), {axis}),
                                   s.Unsqueeze(classes, Iota(1, rank - axis))});
  s.Return(s.Call("Where", {is_hot, s.AsScalar(s[2]), s.AsScalar(s[3])}));
}

// Fills a `count` by `width` matrix with `start`, and combines row i of `data`
// into its row `rows[i]`. ONNX Runtime's ScatterND would race, as it combines
// on several threads at once.
Value* ScatterRows(Converter& s, Value* data, Value* rows, Size count,
                   Size width, const char* reduction, double start) {
  Value* parts = s.Reshape(data, {-1, width});
  return s.Call(
      "ScatterElements",
      {s.Call("Expand", {s.Like(data, start), s.List({count, width})}),
       s.Call("Expand", {s.Reshape(rows, {-1, 1}), s.Call("Shape", {parts})}),
       parts},
      {{"reduction", reduction}});
}

void ScatterNd(Converter& s) {
  const Sizes shape = s.EntriesOf(s[2]);
  const int64_t depth = StatedSize(s[0], -1, "index depth");
  RequireWellFormed(depth <= std::ssize(shape));
  Sizes strides(depth, 1);
  Size count = 1;
  for (int64_t axis = depth - 1; axis >= 0; --axis) {
    strides[axis] = count;
    count = count * shape[axis];
  }
  Value* rows = s.Call("MatMul", {s.AsInt64(s[0]), s.List(strides)});
  const Size width = Product(Sizes(shape.begin() + depth, shape.end()));
  s.Return(
      s.Reshape(ScatterRows(s, s[1], rows, count, width, "add", 0), shape));
}

// The data with a negative id lands in a spare last row.
void ReduceSegments(Converter& s, Size count, const char* reduction,
                    double start) {
  const Sizes item = s.ShapeOf(s[0], RankOf(s[1]));
  Value* ids = s.Call("Max", {s.AsInt64(s[1]), -1.0});
  const Size width = Product(item);
  Value* all = ScatterRows(s, s[0], ids, count + 1, width, reduction, start);
  Value* kept = s.Call("Slice", {all, s.List({0}), s.List({-1})});
  s.Return(s.Reshape(kept, Joined({count}, item)));
}

void SegmentSum(Converter& s) {
  Value* ids = s.Concat({s.List({-1}), s.AsInt64(s[1])}, 0);
  ReduceSegments(s, Size(s, s.Call("ReduceMax", {ids})) + 1, "add", 0);
}

void UnsortedSegments(Converter& s, const char* reduction, double start) {
  ReduceSegments(s, s.EntriesOf(s[2], 1).front(), reduction, start);
}

void ExtremeOfSegments(Converter& s, bool is_max) {
  RequireWellFormed(ElementOf(s[0]) == kF32 || ElementOf(s[0]) == kI32);
  UnsortedSegments(s, is_max ? "max" : "min",
                   StartOfExtreme(ElementOf(s[0]), is_max));
}

void SparseToDense(Converter& s) {
  s.Ignore("validate_indices");
  Value* indices = s.AsInt64(s[0]);
  if (RankOf(indices) < 2) indices = s.Reshape(indices, {-1, 1});
  s.Return(
      s.Call("ScatterND",
             {s.Call("Expand", {s.AsScalar(s[3]), s.AsInt64(s[1])}), indices,
              s.Call("Expand", {s[2], s.List({s.SizeOf(indices, 0)})})}));
}

// Column j takes element j of `diagonal` in row j, and else what `rest` has.
Value* OnDiagonal(Converter& s, Value* diagonal, Value* rest, Size rows,
                  Size columns) {
  const Sizes none(RankOf(diagonal), 0);
  Sizes missing = none;
  const Size length = s.SizeOf(diagonal, -1);
  missing.back() = columns - length;
  Value* is_on = s.Call(
      "Equal", {s.Unsqueeze(s.Range(0, rows), {1}), s.Range(0, columns)});
  return s.Call(
      "Where",
      {is_on, s.Unsqueeze(s.Pad(diagonal, none, missing), {-2}), rest});
}

void MatrixDiag(Converter& s) {
  const Size size = s.SizeOf(s[0], -1);
  s.Return(OnDiagonal(s, s[0], s.Like(s[0], 0), size, size));
}

void MatrixSetDiag(Converter& s) {
  const Size rows = s.SizeOf(s[0], -2);
  s.Return(OnDiagonal(s, s[1], s[0], rows, s.SizeOf(s[0], -1)));
}

void Where(Converter& s) {
  RequireWellFormed(RankOf(s[0]) > 0);
  s.Return(
      s.Call("Transpose", {s.Call("NonZero", {s[0]})}, {{"perm", Ints{1, 0}}}));
}

constexpr Operator kIndexingOperators[] = {
    {"EMBEDDING_LOOKUP", "Gather",
     [](Converter& s) { s.Return(s.Call("Gather", {s[1], s[0]})); }},
    {"GATHER", "Gather or GatherND", Gather},
    {"GATHER_ND", "GatherND",
     [](Converter& s) {
       s.Return(s.Call("GatherND", {s[0], s.AsInt64(s[1])}));
     }},
    {"MATRIX_DIAG", "Where", MatrixDiag},
    {"MATRIX_SET_DIAG", "Where", MatrixSetDiag},
    {"ONE_HOT", "Equal, Where", OneHot},
    {"SCATTER_ND", "ScatterElements", ScatterNd},
    {"SEGMENT_SUM", "ScatterElements", SegmentSum},
    {"SPARSE_TO_DENSE", "ScatterND", SparseToDense},
    {"UNSORTED_SEGMENT_MAX", "ScatterElements",
     [](Converter& s) { ExtremeOfSegments(s, true); }},
    {"UNSORTED_SEGMENT_MIN", "ScatterElements",
     [](Converter& s) { ExtremeOfSegments(s, false); }},
    {"UNSORTED_SEGMENT_PROD", "ScatterElements",
     [](Converter& s) { UnsortedSegments(s, "mul", 1); }},
    {"UNSORTED_SEGMENT_SUM", "ScatterElements",
     [](Converter& s) { UnsortedSegments(s, "add", 0); }},
    {"WHERE", "NonZero", Where},
};

}  // namespace

Operators IndexingOperators() { return kIndexingOperators; }

}  // namespace graphir::to_onnx
