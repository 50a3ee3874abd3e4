// Operators that sum up or search an axis.

#include <algorithm>
#include <optional>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

// Applies any reduction with the node's axes, to data of its input's shape.
class Reducer {
 public:
  // Circle may repeat an axis, and reduces nothing if it names none.
  explicit Reducer(Converter& s) : s_(s), keeps_axes_(s.Flag("keep_dims")) {
    if (RankOf(s[0]) == 0) return;
    if (!ViewKnown(*s[1])) {
      axes_ = s.Reshape(s.AsInt64(s[1]), Sizes{-1});
      may_reduce_nothing_ = true;
      return;
    }
    const Ints axes = DistinctAxes(KnownInts(s[1], "axes"), s[0]);
    for (const int64_t axis : axes)
      may_reduce_nothing_ |= DimOf(s[0], axis).size() < 1;
    if (!axes.empty()) axes_ = s.List(axes);
  }

  bool has_axes() const { return axes_ != nullptr; }
  // Whether an axis may have size 0.
  bool may_reduce_nothing() const { return may_reduce_nothing_; }

  Value* operator()(std::string_view op, Value* x,
                    bool keep_axes = false) const {
    if (!axes_) return x;
    Attributes attributes = {{"keepdims", keep_axes || keeps_axes_}};
    if (!ViewKnown(*axes_)) attributes.Set("noop_with_empty_axes", 1);
    return s_.Call(op, {x, axes_}, attributes);
  }

 private:
  Converter& s_;
  bool keeps_axes_;
  Value* axes_ = nullptr;
  bool may_reduce_nothing_ = false;
};

// LiteRT starts from the last finite number of the type, and ONNX Runtime from
// an infinity, or from the last number of the wider type that it computes in.
void Extreme(Converter& s, bool is_max) {
  const Reducer reduce(s);
  const char* op = is_max ? "ReduceMax" : "ReduceMin";
  const ElementType element = ElementOf(s[0]);
  const bool is_widened =
      ort::KernelTypeFor(Op(op), element, s.opset()) != element;
  Value* y = reduce(op, s[0]);
  if (!reduce.may_reduce_nothing() || (element != kF32 && !is_widened))
    return s.Return(y);
  Value* count = s.Call("Size", {s[0]});
  Value* is_empty = s.Call("Equal", {count, 0.0});
  s.Return(s.Call("Where",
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
void Accumulate(Converter& s, std::string_view op) {
  const Reducer reduce(s);
  Value* x = s[0];
  if (ElementOf(x) != kI64 || !reduce.has_axes() || HoldsSizes(*x))
    return s.Return(reduce(op, x));
  const bool multiplies = op == "ReduceProd";
  const auto shape_of = [&](Value* value) { return s.Call("Shape", {value}); };
  Value* kept = reduce("ReduceSum", x, /*keep_axes=*/true);
  Value* count = s.Call("Size", {kept});
  Value* places = s.Call("Range", {s.Like(x, 0), count, s.Like(x, 1)});
  Value* start =
      s.Call("Expand", {s.Like(x, multiplies ? 1 : 0), shape_of(places)});
  places = s.Call("Expand", {s.ReshapeTo(places, shape_of(kept)), shape_of(x)});
  Value* y =
      s.Call("ScatterElements",
             {start, s.Reshape(places, Sizes{-1}), s.Reshape(x, Sizes{-1})},
             {{"reduction", multiplies ? "mul" : "add"}});
  if (op == "ReduceMean") {
    const auto at_least_one = [&](Value* n) { return s.Call("Max", {n, 1.0}); };
    Value* terms = s.Call("Div", {s.Call("Size", {x}), at_least_one(count)});
    y = s.Call("Div", {y, at_least_one(terms)});
  }
  s.Return(s.ReshapeTo(y, shape_of(reduce("ReduceSum", x))));
}

// Both formats give the first of equal elements.
void ArgExtreme(Converter& s, std::string_view op) {
  s.Ignore("output_type");
  Value* positions =
      s.Call(op, {s[0]}, {{"axis", KnownInt(s[1], "axis")}, {"keepdims", 0}});
  s.Return(s.Cast(positions, s.ResultElement()));
}

void CumSum(Converter& s) {
  s.Return(s.Call(
      "CumSum", {s[0], s.AsScalar(s.AsInt64(s[1]))},
      {{"exclusive", s.Flag("exclusive")}, {"reverse", s.Flag("reverse")}}));
}

void TopK(Converter& s) {
  const Values found =
      s.Emit({Op("TopK"), {s[0], s.List(s.EntriesOf(s[1], 1))}, {}, 2});
  s.Return(found[0]);
  s.Return(s.Cast(found[1], s.ResultElement(1)));
}

void Unique(Converter& s) {
  s.Ignore("idx_out_type");
  const Values found = s.Emit({Op("Unique"), {s[0]}, {{"sorted", 0}}, 3});
  s.Return(found[0]);
  s.Return(s.Cast(found[2], s.ResultElement(1)));
}

constexpr Operator kReductionOperators[] = {
    {"ARG_MAX", "ArgMax", [](Converter& s) { ArgExtreme(s, "ArgMax"); }},
    {"ARG_MIN", "ArgMin", [](Converter& s) { ArgExtreme(s, "ArgMin"); }},
    {"CUMSUM", "CumSum", CumSum},
    {"MEAN", "ReduceMean", [](Converter& s) { Accumulate(s, "ReduceMean"); }},
    {"REDUCE_ALL", "ReduceMin", [](Converter& s) { Extreme(s, false); }},
    {"REDUCE_ANY", "ReduceMax", [](Converter& s) { Extreme(s, true); }},
    {"REDUCE_MAX", "ReduceMax", [](Converter& s) { Extreme(s, true); }},
    {"REDUCE_MIN", "ReduceMin", [](Converter& s) { Extreme(s, false); }},
    {"REDUCE_PROD", "ReduceProd",
     [](Converter& s) { Accumulate(s, "ReduceProd"); }},
    {"SUM", "ReduceSum", [](Converter& s) { Accumulate(s, "ReduceSum"); }},
    {"TOPK_V2", "TopK", TopK},
    {"UNIQUE", "Unique", Unique},
};

}  // namespace

Operators ReductionOperators() { return kReductionOperators; }

}  // namespace graphir::to_onnx
