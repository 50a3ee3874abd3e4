// The same operator on other types, or on fewer axes.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

using enum ElementType;

// No runtime is known to want fewer.
constexpr size_t kUsualMostRank = 4;

// Casts each operand of the type `narrow`, and each such result back.
Values ComputedIn(ElementType wide, ElementType narrow, Decomposer& s) {
  NodeSpec spec = SpecOf(s.node());
  for (Value*& input : spec.inputs) {
    if (input && ElementOf(input) == narrow) input = s.Cast(input, wide);
  }
  Values results = s.Emit(std::move(spec));
  for (const Value* output : s.node().outputs()) {
    if (!output) continue;
    Value*& result = results[output->index()];
    result = s.Cast(result, ElementOf(output));
  }
  return results;
}

// kUnknown for a node that must keep its types.
ElementType DataTypeOf(const Node& node) {
  const OpInfo* info = FindOpInfo(node);
  const Value* data = node.input(info->data_operand);
  const bool may_change =
      data && node.regions().empty() && !ViewCast(node) &&
      info->effect == Effect::kNone && !info->Has(Trait::kReadsOnlyShape) &&
      node.op().name() != "BitCast" && node.graph().opset().has_value();
  return may_change ? ElementOf(data) : kUnknown;
}

// A node whose result is that of the same on any wider type, cast back.
bool OnlyOrdersOrMoves(const Node& node) {
  constexpr std::string_view kExtremes[] = {
      "ArgMax", "ArgMin", "Clip", "Max", "Min", "ReduceMax", "ReduceMin"};
  return HasTrait(node, Trait::kNoArithmetic) ||
         HasTrait(node, Trait::kCompares) ||
         std::ranges::count(kExtremes, node.op().name()) > 0;
}

Values InFloat32(Decomposer& s) {
  const ElementType element = DataTypeOf(s.node());
  const bool is_short =
      element == kBool || (IsInteger(element) && BitWidth(element) <= 16);
  return element == kF16 || element == kBF16 ||
                 (is_short && OnlyOrdersOrMoves(s.node()))
             ? ComputedIn(kF32, element, s)
             : Values();
}

// Arithmetic wraps round alike in both types. Shifts do not.
Values InInt32(Decomposer& s) {
  const ElementType element = DataTypeOf(s.node());
  const bool is_short = IsInteger(element) && BitWidth(element) <= 16;
  const bool computes =
      is_short && IsElementwise(s.node()) && s.node().op().name() != "BitShift";
  return computes ||
                 ((is_short || element == kBool) && OnlyOrdersOrMoves(s.node()))
             ? ComputedIn(kI32, element, s)
             : Values();
}

// Nothing unless it is static, has elements, and has more axes than usual.
std::optional<Ints> ManySizesOf(const Value* value) {
  if (!value || !value->type().is_static() ||
      value->type().dims().size() <= kUsualMostRank)
    return std::nullopt;
  Ints sizes = SizesOf(value);
  return CountElements(sizes).value_or(0) > 0 ? std::optional(sizes)
                                              : std::nullopt;
}

Values ElementwiseOnFewerAxes(Decomposer& s) {
  const std::optional<Ints> sizes = ManySizesOf(s.node().output(0));
  if (!sizes || !IsElementwise(s.node()) || !s.node().op().domain().empty())
    return {};
  NodeSpec spec = SpecOf(s.node());
  std::vector<Ints> shapes = {*sizes};
  for (const Value* input : spec.inputs) {
    shapes.push_back(input ? SizesOf(input) : Ints());
    RequireWellFormed(shapes.back().size() <= sizes->size());
  }
  shapes = MergedForBroadcast(std::move(shapes));
  if (shapes.front().size() == sizes->size()) return {};
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    Value*& input = spec.inputs[i];
    if (input && RankOf(input) > 0) input = s.Reshape(input, shapes[i + 1]);
  }
  return {s.Reshape(s.Emit(std::move(spec)).front(), *sizes)};
}

Values TransposeInSteps(Decomposer& s) {
  const std::optional<TransposeView> view = ViewTranspose(s.node());
  const std::optional<Ints> sizes =
      view ? ManySizesOf(view->input) : std::nullopt;
  if (!view || !sizes) return {};
  Value* x = view->input;
  for (const Permutation& step :
       InSteps({*sizes, view->permutation}, kUsualMostRank))
    x = s.Transpose(s.Reshape(x, step.sizes), step.order);
  return {s.Reshape(x, Permuted(*sizes, view->permutation))};
}

// The axes on each side of `axis` are merged.
Value* AroundAxis(Decomposer& s, Value* x, int64_t axis) {
  const Sizes sizes = SizesOf(x);
  return s.Reshape(x,
                   {Product({sizes.begin(), sizes.begin() + axis}), sizes[axis],
                    Product({sizes.begin() + axis + 1, sizes.end()})});
}

Values ConcatOnFewerAxes(Decomposer& s) {
  const std::optional<Ints> sizes = ManySizesOf(s.node().output(0));
  if (!sizes) return {};
  Values parts = s.inputs();
  for (Value*& part : parts)
    part = AroundAxis(s, part, s.Axis(s.Int("axis", 0)));
  return {s.Reshape(s.Concat(parts, 1), *sizes)};
}

Values SliceOnFewerAxes(Decomposer& s) {
  const std::optional<SliceView> slice = ViewSlice(s.node());
  std::optional<Ints> sizes = ManySizesOf(s.node().input(0));
  if (!slice || !sizes) return {};
  const Ints wanted = SizesOf(s.node().output(0));
  Value* x = slice->input;
  for (const auto& [axis, start, end, step] : slice->ranges) {
    if (!start.has_size() || !end.has_size()) return {};
    x = AroundAxis(s, x, static_cast<int64_t>(axis));
    (*sizes)[axis] = wanted[axis];
    x = s.Reshape(s.Slice(x, 1, start.size(), end.size(), step), *sizes);
  }
  return {x};
}

// For operators that treat all but one axis alike.
Values ReduceOnFewerAxes(Decomposer& s) {
  const bool is_softmax = RoleOf(s.node(), 0) == Role::kScores;
  if (!s.node().op().domain().empty() || !ManySizesOf(s.node().input(0)) ||
      !(is_softmax || HasTrait(s.node(), Trait::kReduces)))
    return {};
  const Ints axes = is_softmax ? Ints{s.Int("axis", -1)}
                               : ViewAxes(s.node()).value_or(Ints());
  if (axes.size() != 1) return {};
  Value* x = AroundAxis(s, s[0], s.Axis(axes.front()));
  if (DimOf(x, 2) == 1) x = s.Squeeze(x, {2});
  Value* y = is_softmax ? s.Call(s.node().op(), {x}, {{"axis", 1}})
                        : s.Reduce(s.node().op().name(), x, {1});
  return {s.Reshape(y, SizesOf(s.node().output(0)))};
}

Values ProductOnFewerAxes(Decomposer& s) {
  const std::optional<Ints> sizes = ManySizesOf(s.node().output(0));
  if (!sizes || RankOf(s[0]) < 2 || RankOf(s[1]) < 2) return {};
  const auto stacked = [&](Value* x) {
    if (RankOf(x) == 2) return x;
    Ints whole = *sizes;
    std::ranges::copy(std::span<const int64_t>(SizesOf(x)).last(2),
                      whole.end() - 2);
    if (SizesOf(x) != whole) x = s.Call("Expand", {x, s.List(whole)});
    return s.Reshape(x, {-1, whole.end()[-2], whole.back()});
  };
  return {s.Reshape(s.Call("MatMul", {stacked(s[0]), stacked(s[1])}), *sizes)};
}

}  // namespace

Table GenericRows() {
  return {{std::nullopt, InInt32},
          {std::nullopt, InFloat32},
          {std::nullopt, ElementwiseOnFewerAxes},
          {std::nullopt, ReduceOnFewerAxes},
          {std::nullopt, TransposeInSteps},
          {ops::kConcat, ConcatOnFewerAxes},
          {ops::kMatMul, ProductOnFewerAxes},
          {ops::kSlice, SliceOnFewerAxes}};
}

}  // namespace graphir::legalize
