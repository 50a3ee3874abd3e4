// Operators that sum up or search an axis.

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "passes/to_onnx/kernel_types.h"
#include "passes/to_onnx/operators.h"
#include "passes/to_onnx/size.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

// The site's reduction, for any operator and data of the input's shape.
class Reducer {
 public:
  // Circle may repeat an axis, and reduces nothing if it names none.
  explicit Reducer(Site& s) : site_(s), keeps_axes_(s.Flag("keep_dims")) {
    if (RankOf(s[0]) == 0) return;
    if (!ViewKnown(*s[1])) {
      axes_ = Reshape(s, s.AsInt64(s[1]), Sizes{-1});
      may_reduce_nothing_ = true;
      return;
    }
    std::set<int64_t> axes;
    for (const int64_t axis : KnownInts(s[1], "axes")) {
      axes.insert(AxisIn(axis, RankOf(s[0])));
      may_reduce_nothing_ |= DimOf(s[0], axis).size() < 1;
    }
    if (!axes.empty()) axes_ = s.List(Ints(axes.begin(), axes.end()));
  }

  bool has_axes() const { return axes_ != nullptr; }
  // Whether an axis may have size 0.
  bool may_reduce_nothing() const { return may_reduce_nothing_; }

  Value* operator()(std::string_view op, Value* x,
                    bool keep_axes = false) const {
    if (!axes_) return x;
    Attributes attributes = {{"keepdims", keep_axes || keeps_axes_}};
    if (!ViewKnown(*axes_)) attributes.Set("noop_with_empty_axes", 1);
    return site_.Emit(op, {x, axes_}, attributes);
  }

 private:
  Site& site_;
  bool keeps_axes_;
  Value* axes_ = nullptr;
  bool may_reduce_nothing_ = false;
};

// LiteRT starts from the last finite number of the type, and ONNX Runtime from
// an infinity, or from the last number of the wider type that it computes in.
void Extreme(Site& s, bool is_max) {
  const Reducer reduce(s);
  const char* op = is_max ? "ReduceMax" : "ReduceMin";
  const ElementType element = ElementOf(s[0]);
  const bool is_widened = KernelTypeFor(op, element) != element;
  Value* y = reduce(op, s[0]);
  if (!reduce.may_reduce_nothing() || (element != kF32 && !is_widened))
    return s.Return(y);
  Value* count = s.Emit("Size", {s[0]});
  Value* is_empty = s.Emit("Equal", {count, s.Like(count, 0)});
  s.Return(s.Emit("Where",
                  {is_empty, s.Like(y, StartOfExtreme(element, is_max)), y}));
}

// Whether the elements are sizes of tensors, whose sum and product a double
// holds.
bool HoldsSizes(const Value& value) {
  const std::optional<std::vector<Dim>> dims = ViewDims(value);
  return dims && !ViewConstant(value) &&
         std::ranges::all_of(*dims, [](Dim dim) {
           return dim.is_static() || dim.is_symbolic();
         });
}

// ONNX Runtime reduces int64 in float64, but scatters it exactly. So each
// element is scattered onto its place in the result.
void Accumulate(Site& s, std::string_view op) {
  const Reducer reduce(s);
  Value* x = s[0];
  if (ElementOf(x) != kI64 || !reduce.has_axes() || HoldsSizes(*x))
    return s.Return(reduce(op, x));
  const bool multiplies = op == "ReduceProd";
  const auto shape_of = [&](Value* value) { return s.Emit("Shape", {value}); };
  Value* kept = reduce("ReduceSum", x, /*keep_axes=*/true);
  Value* count = s.Emit("Size", {kept});
  Value* places = s.Emit("Range", {s.Like(x, 0), count, s.Like(x, 1)});
  Value* start =
      s.Emit("Expand", {s.Like(x, multiplies ? 1 : 0), shape_of(places)});
  places = s.Emit("Expand", {Reshape(s, places, shape_of(kept)), shape_of(x)});
  Value* y =
      s.Emit("ScatterElements",
             {start, Reshape(s, places, Sizes{-1}), Reshape(s, x, Sizes{-1})},
             {{"reduction", multiplies ? "mul" : "add"}});
  if (op == "ReduceMean") {
    const auto at_least_one = [&](Value* n) {
      return s.Emit("Max", {n, s.Like(n, 1)});
    };
    Value* terms = s.Emit("Div", {s.Emit("Size", {x}), at_least_one(count)});
    y = s.Emit("Div", {y, at_least_one(terms)});
  }
  s.Return(Reshape(s, y, shape_of(reduce("ReduceSum", x))));
}

// Both formats give the first of equal elements.
void Search(Site& s, std::string_view op) {
  s.Ignore("output_type");
  Value* positions =
      s.Emit(op, {s[0]}, {{"axis", KnownInt(s[1], "axis")}, {"keepdims", 0}});
  s.Return(s.Cast(positions, s.ResultElement()));
}

void CumSum(Site& s) {
  s.Return(s.Emit(
      "CumSum", {s[0], s.AsScalar(s.AsInt64(s[1]))},
      {{"exclusive", s.Flag("exclusive")}, {"reverse", s.Flag("reverse")}}));
}

void TopK(Site& s) {
  const Values found =
      s.Emit("TopK", {s[0], ListOf(s, EntriesOf(s, s[1], 1))}, {}, 2);
  s.Return(found[0]);
  s.Return(s.Cast(found[1], s.ResultElement(1)));
}

void Unique(Site& s) {
  s.Ignore("idx_out_type");
  const Values found = s.Emit("Unique", {s[0]}, {{"sorted", 0}}, 3);
  s.Return(found[0]);
  s.Return(s.Cast(found[2], s.ResultElement(1)));
}

constexpr Operator kReductionOperators[] = {
    {"ARG_MAX", "ArgMax", [](Site& s) { Search(s, "ArgMax"); }},
    {"ARG_MIN", "ArgMin", [](Site& s) { Search(s, "ArgMin"); }},
    {"CUMSUM", "CumSum", CumSum},
    {"MEAN", "ReduceMean", [](Site& s) { Accumulate(s, "ReduceMean"); }},
    {"REDUCE_ALL", "ReduceMin", [](Site& s) { Extreme(s, false); }},
    {"REDUCE_ANY", "ReduceMax", [](Site& s) { Extreme(s, true); }},
    {"REDUCE_MAX", "ReduceMax", [](Site& s) { Extreme(s, true); }},
    {"REDUCE_MIN", "ReduceMin", [](Site& s) { Extreme(s, false); }},
    {"REDUCE_PROD", "ReduceProd", [](Site& s) { Accumulate(s, "ReduceProd"); }},
    {"SUM", "ReduceSum", [](Site& s) { Accumulate(s, "ReduceSum"); }},
    {"TOPK_V2", "TopK", TopK},
    {"UNIQUE", "Unique", Unique},
};

}  // namespace

Operators ReductionOperators() { return kReductionOperators; }

}  // namespace graphir::to_onnx
