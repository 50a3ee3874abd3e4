// Operators that sum up or search an axis.

#include <set>

#include "graphir/ops/layout_views.h"
#include "passes/to_onnx/operators.h"
#include "passes/to_onnx/size.h"

namespace graphir::to_onnx {
namespace {

// Circle may repeat an axis, and reduces nothing if it names none.
void Reduce(Site& s, std::string_view op) {
  Attributes attributes = {{"keepdims", s.Flag("keep_dims")}};
  if (RankOf(s[0]) == 0) return s.Return(s[0]);
  if (!ViewKnown(*s[1])) {
    attributes.Set("noop_with_empty_axes", 1);
    Value* axes = Reshape(s, s.AsInt64(s[1]), Sizes{-1});
    return s.Return(s.Emit(op, {s[0], axes}, attributes));
  }
  std::set<int64_t> axes;
  for (const int64_t axis : KnownInts(s[1], "axes"))
    axes.insert(AxisIn(axis, RankOf(s[0])));
  if (axes.empty()) return s.Return(s[0]);
  s.Return(
      s.Emit(op, {s[0], s.List(Ints(axes.begin(), axes.end()))}, attributes));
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
    {"MEAN", "ReduceMean", [](Site& s) { Reduce(s, "ReduceMean"); }},
    {"REDUCE_ALL", "ReduceMin", [](Site& s) { Reduce(s, "ReduceMin"); }},
    {"REDUCE_ANY", "ReduceMax", [](Site& s) { Reduce(s, "ReduceMax"); }},
    {"REDUCE_MAX", "ReduceMax", [](Site& s) { Reduce(s, "ReduceMax"); }},
    {"REDUCE_MIN", "ReduceMin", [](Site& s) { Reduce(s, "ReduceMin"); }},
    {"REDUCE_PROD", "ReduceProd", [](Site& s) { Reduce(s, "ReduceProd"); }},
    {"SUM", "ReduceSum", [](Site& s) { Reduce(s, "ReduceSum"); }},
    {"TOPK_V2", "TopK", TopK},
    {"UNIQUE", "Unique", Unique},
};

}  // namespace

Operators ReductionOperators() { return kReductionOperators; }

}  // namespace graphir::to_onnx
