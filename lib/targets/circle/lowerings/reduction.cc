// Operators that sum up or search an axis.

#include <algorithm>
#include <utility>

#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

// Reduces the input as a matrix that has a row for each element of the result.
Value* ReduceRows(const Writer& w, std::string_view builtin, const Ints& axes) {
  Value* x = w.input(0);
  Ints order = Iota(RankOf(x));
  std::ranges::stable_partition(
      order, [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const Ints sizes = w.result_sizes();
  const int64_t rows = Product(sizes);
  RequireWellFormed(rows > 0);
  x = w.Reshape(w.Transpose(x, order), {rows, Product(SizesOf(x)) / rows});
  return w.Reshape(
      w.Call(builtin, {x, w.Int32s({1})}, TensorType(ElementOf(x), {rows})),
      sizes);
}

Translation Reduction(std::string_view builtin) {
  return [=](Writer& w) -> Values {
    Value* x = w.input(0);
    Ints axes = w.node().input(1) ? w.KnownInts(1) : Ints();
    const bool keeps = w.Int("keepdims", 1) == 1;
    if (!w.Flag("noop_with_empty_axes") && axes.empty()) axes = Iota(RankOf(x));
    if (axes.empty()) return {x};
    for (int64_t& axis : axes) axis = w.Axis(axis);
    if (RankOf(x) > kMostDelegatedRank) return {ReduceRows(w, builtin, axes)};
    return {w.Call(builtin, {x, w.Int32s(axes)}, w.result_type(),
                   keeps ? Attributes{{"keep_dims", 1}} : Attributes())};
  };
}

// Both formats find the first of equal elements.
Values Search(Writer& w, std::string_view builtin, std::string_view extreme) {
  Value* x = w.input(0);
  int64_t axis = w.Axis(w.Int("axis", 0));
  if (RankOf(x) > kMostDelegatedRank)
    x = w.Reshape(x, Around(SizesOf(x), std::exchange(axis, 1)));
  const bool backwards = w.Flag("select_last_index");
  w.Ignore("keepdims");
  Ints sizes = backwards ? SizesOf(x) : OpenSizesOf(x);
  const int64_t length = std::exchange(sizes[axis], 1);
  if (backwards) x = w.Call("REVERSE_V2", {x, w.Int32s({axis})}, x->type());
  if (ElementOf(x) == kI64) {  // The kernels lack it.
    Value* best = w.Call(extreme, {x, w.Int32s({axis})}, TypeLike(x, sizes),
                         {{"keep_dims", 1}});
    x = w.Cast(w.Compare("EQUAL", x, best), kI32);
    builtin = "ARG_MAX";
  }
  sizes.erase(sizes.begin() + axis);
  Value* found = w.Call(builtin, {x, w.Int32s({axis}, {})},
                        TypeLike(x, sizes).WithElementType(kI64),
                        {{"output_type", "INT64"}});
  if (backwards) {
    Value* last = w.Number(found, static_cast<double>(length - 1));
    found = w.Map("SUB", {last, found});
  }
  return {w.Reshape(found, w.open_result_sizes())};
}

// Swaps `axis` with the last, for the builtins that work on that alone.
Value* Swapped(const Writer& w, Value* x, size_t axis) {
  Ints order = Iota(RankOf(x));
  if (axis + 1 == order.size()) return x;
  std::swap(order[axis], order.back());
  return w.Transpose(x, order);
}

Translation AlongAxis(std::string_view builtin, const Attributes& options) {
  return [=](Writer& w) -> Values {
    Value* x = w.input(0);
    size_t axis = w.Axis(w.Int("axis", -1));
    const bool merges = RankOf(x) > kMostDelegatedRank;
    if (merges) x = w.Reshape(x, Around(SizesOf(x), std::exchange(axis, 1)));
    Value* y = Swapped(w, w.Map(builtin, {Swapped(w, x, axis)}, options), axis);
    return {merges ? w.Reshape(y, w.result_sizes()) : y};
  };
}

// Reverses the order of numbers. Negating the least integer would overflow.
Value* Mirrored(const Writer& w, Value* x) {
  return IsFloat(ElementOf(x)) ? w.Map("NEG", {x})
                               : w.Map("SUB", {w.Number(x, -1), x});
}

Values LowerTopK(Writer& w) {
  const size_t axis = w.Axis(w.Int("axis", -1));
  const bool largest = w.Int("largest", 1) != 0;
  w.Ignore("sorted");
  const ElementType element = ElementOf(w.input(0));
  Value* x = Swapped(w, w.input(0), axis);
  if (!largest) x = Mirrored(w, BitWidth(element) < 32 ? w.Cast(x, kI32) : x);
  Ints sizes = OpenSizesOf(x);
  sizes.back() = At(w.KnownInts(1), 0);
  const Type type = TypeLike(x, sizes);
  Values found = w.CallForAll("TOPK_V2", {x, w.Int32s({sizes.back()}, {})},
                              {type, type.WithElementType(kI32)});
  if (!largest) found[0] = w.Cast(Mirrored(w, found[0]), element);
  found = {Swapped(w, found[0], axis),
           w.Cast(Swapped(w, found[1], axis), kI64)};
  RequireWellFormed(w.node().outputs().size() <= found.size());
  found.resize(w.node().outputs().size());
  return found;
}

Values LowerCumSum(Writer& w) {
  const int64_t axis = w.Axis(At(w.KnownInts(1), 0));
  Attributes options;
  for (const char* name : {"exclusive", "reverse"}) {
    if (w.Flag(name)) options.Set(name, 1);
  }
  return {w.Call("CUMSUM", {w.input(0), w.Int32s({axis}, {})},
                 w.input(0)->type(), std::move(options))};
}

}  // namespace

Table ReductionRows() {
  return {
      {"ArgMax", [](Writer& w) { return Search(w, "ARG_MAX", "REDUCE_MAX"); }},
      {"ArgMin", [](Writer& w) { return Search(w, "ARG_MIN", "REDUCE_MIN"); }},
      {"CumSum", LowerCumSum},
      {"LogSoftmax", AlongAxis("LOG_SOFTMAX", {})},
      {"ReduceMax", Reduction("REDUCE_MAX")},
      {"ReduceMean", Reduction("MEAN")},
      {"ReduceMin", Reduction("REDUCE_MIN")},
      {"ReduceProd", Reduction("REDUCE_PROD")},
      {"ReduceSum", Reduction("SUM")},
      {"Softmax", AlongAxis("SOFTMAX", {{"beta", 1.0}})},
      {"TopK", LowerTopK},
  };
}

}  // namespace graphir::circle::lowering
