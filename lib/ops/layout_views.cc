#include "graphir/ops/layout_views.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <string_view>

#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/dialect.h"
#include "lib/ops/dims.h"

namespace graphir {
namespace {

constexpr int64_t kMostElements = 64;
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

// What later opsets take as an input, and earlier ones as an attribute.
std::optional<Ints> ListOperand(const Node& node, size_t index,
                                std::string_view name, Ints fallback) {
  if (node.input(index)) return ViewInts(*node.input(index));
  return node.attributes().GetOr<Ints>(name, std::move(fallback));
}

std::optional<Dims> Bounds(const Node& slice, size_t index,
                           std::string_view name, const DimsReader& read) {
  const std::optional<Ints> numbers = ListOperand(slice, index, name, {});
  if (!numbers)
    return slice.input(index) ? read(*slice.input(index)) : std::nullopt;
  // A Dim cannot hold INT64_MIN. As a bound, its neighbour means the same.
  Dims bounds;
  for (const int64_t number : *numbers)
    bounds.emplace_back(std::max(number, -kLargest));
  return bounds;
}

std::optional<Ints> PermutationOf(const Node& node) {
  if (const Dialect* dialect = Dialect::Of(node))
    return dialect->PermutationOf(node);
  if (!Applies(node, ops::kTranspose) || !node.input(0) || !node.output(0))
    return std::nullopt;
  const std::optional<size_t> rank = node.input(0)->type().rank();
  if (!rank && !node.attributes().Find("perm")) return std::nullopt;
  Ints reversed(rank.value_or(0));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return node.attributes().GetOr("perm", reversed);
}

// Where a bound falls in [0, whole], for a positive step.
Dim Position(Dim bound, Dim whole) {
  // Symbolic sizes are taken to fit 32 bits.
  if (whole.is_symbolic() &&
      bound.size() >= std::numeric_limits<int32_t>::max())
    return whole;
  if (bound.is_never_negative()) return Min(bound, whole);
  return bound.has_size() ? whole - Min(0 - bound, whole) : Dim();
}

// These three leave `whole` and the check of the bounds to ViewPart.
std::optional<PartView> PartOfSlice(SliceView slice) {
  const std::span<const Dim> dims = slice.input->type().dims();
  std::erase_if(slice.ranges, [&](const SliceView::Range& range) {
    const Dim whole = dims[range.axis];
    return range.step == 1 && whole.is_known() && range.Length(whole) == whole;
  });
  if (slice.ranges.size() != 1 || slice.ranges[0].step < 0) return std::nullopt;
  const SliceView::Range& range = slice.ranges[0];
  const Dim whole = dims[range.axis];
  return PartView{.input = slice.input,
                  .axis = range.axis,
                  .start = Position(range.start, whole).size(),
                  .size = range.Length(whole).size(),
                  .step = range.step};
}

std::optional<PartView> PartOfSplit(const SplitView& split, size_t index) {
  const auto axis = NormalizeAxis(split.axis, split.input->type());
  if (!axis || !split.sizes) return std::nullopt;
  const std::span<const int64_t> earlier = std::span(*split.sizes).first(index);
  return PartView{.input = split.input,
                  .axis = *axis,
                  .start = std::reduce(earlier.begin(), earlier.end()),
                  .size = (*split.sizes)[index]};
}

std::optional<PartView> PartOfGather(const Node& node) {
  if (!Applies(node, ops::kGather) || !node.input(0) || !node.input(1) ||
      node.input(1)->type().rank() != 0)
    return std::nullopt;
  const Type& whole = node.input(0)->type();
  const std::optional<size_t> axis = AxisAttributeOf(node);
  const std::optional<Ints> index = ViewInts(*node.input(1));
  if (!axis || !index) return std::nullopt;
  const Dim at = index->front();
  return PartView{
      .input = node.input(0),
      .axis = *axis,
      .start = (at.is_static() ? at : at + whole.dims()[*axis]).size(),
      .size = 1,
      .drops_axis = true};
}

}  // namespace

std::optional<size_t> LengthOfShapeTensor(const Type& type) {
  using enum ElementType;
  const ElementType element = type.element_type();
  if (element != kI64 && element != kI32 && element != kBool)
    return std::nullopt;
  if (type.rank() == 0) return 1;
  if (type.rank() != 1) return std::nullopt;
  const int64_t length = type.dims()[0].size();
  if (length < 0 || length > kMostElements) return std::nullopt;
  return length;
}

std::optional<Dims> ViewDims(const Value& value) {
  const std::optional<size_t> length = LengthOfShapeTensor(value.type());
  if (!length) return std::nullopt;
  if (value.elements()) return *value.elements();
  const std::optional<Tensor> data = ViewConstant(value);
  if (!data) return Dims(*length);
  const Ints numbers = data->ToInts();
  return Dims(numbers.begin(), numbers.end());
}

std::optional<Ints> ViewInts(const Value& value) {
  if (!LengthOfShapeTensor(value.type())) return std::nullopt;
  if (const std::optional<Tensor> data = ViewConstant(value))
    return data->ToInts();
  if (!value.elements()) return std::nullopt;
  Ints numbers;
  for (const Dim element : *value.elements()) {
    if (!element.has_size()) return std::nullopt;
    numbers.push_back(element.size());
  }
  return numbers;
}

std::optional<Tensor> ViewKnown(const Value& value) {
  const auto numbers = value.elements() ? ViewInts(value) : std::nullopt;
  if (!numbers) return ViewConstant(value);
  return Tensor::FromInts(
      value.type().element_type(),
      Ints(value.type().dims().size(), std::ssize(*numbers)), *numbers);
}

std::optional<Ints> ViewAxes(const Node& node) {
  if (const Dialect* dialect = Dialect::Of(node)) return dialect->AxesOf(node);
  if (!Applies(node, ops::kSqueeze) && !Applies(node, ops::kUnsqueeze) &&
      !HasTrait(node, Trait::kReduces))
    return std::nullopt;
  return ListOperand(node, 1, "axes", {});
}

bool IsReshape(const Node& node) {
  if (const Dialect* dialect = Dialect::Of(node))
    return dialect->FormOf(node) == Dialect::Form::kReshape;
  return HasTrait(node, Trait::kReshapes) && node.input(0) && node.output(0);
}

std::optional<ConcatView> ViewStack(const Node& node) {
  if (!HasForm(node, Dialect::Form::kStack)) return std::nullopt;
  const auto axis = node.attributes().GetOr<int64_t>("axis", 0);
  if (!axis) return std::nullopt;
  return ConcatView{node.inputs(), *axis};
}

std::optional<TransposeView> ViewTranspose(const Node& node) {
  std::optional<Ints> order = PermutationOf(node);
  if (!order) return std::nullopt;
  const std::optional<size_t> rank = node.input(0)->type().rank();
  if (rank && order->size() != rank) return std::nullopt;
  Ints sorted = *order;
  std::ranges::sort(sorted);
  if (sorted != Iota(std::ssize(sorted))) return std::nullopt;
  return TransposeView{node.input(0), *std::move(order)};
}

Dim SliceView::Range::Length(Dim whole) const {
  Dim first = Position(start, whole);
  Dim last = Position(end, whole);
  if (step < 0) {
    if (start == -1 && end == -kLargest && step == -1) return whole;
    // ONNX Runtime reads a largest end as "to the front", and the specification
    // as "nothing".
    if (!whole.is_static() || !start.has_size() || !end.has_size() ||
        end.size() >= std::numeric_limits<int32_t>::max() || step < -kLargest)
      return {};
    const auto place = [&](Dim bound, int64_t least) {
      const int64_t index =
          bound.size() + (bound.size() < 0 ? whole.size() : 0);
      return std::min(std::max(index, least), whole.size() - 1);
    };
    first = place(end, -1) + 1;
    last = place(start, 0) + 1;
  }
  const Dim span = last - Min(first, last);
  const int64_t stride = step < 0 ? -step : step;
  return FloorDiv(span + (stride - 1), stride);
}

std::optional<SliceReading> ReadSlice(const Node& node,
                                      const DimsReader& read) {
  if (const Dialect* dialect = Dialect::Of(node))
    return dialect->AsSlice(node, read);
  if (!Applies(node, ops::kSlice) || !node.input(0) || !node.output(0) ||
      !node.input(0)->type().rank())
    return std::nullopt;
  const std::optional<Dims> starts = Bounds(node, 1, "starts", read);
  const std::optional<Dims> ends = Bounds(node, 2, "ends", read);
  if (!starts || !ends) return std::nullopt;
  const size_t count = starts->size();
  const std::optional<Ints> axes =
      ListOperand(node, 3, "axes", Iota(std::ssize(*starts)));
  const std::optional<Ints> steps =
      ListOperand(node, 4, "steps", Ints(count, 1));
  if (!axes || !steps || ends->size() != count || axes->size() != count ||
      steps->size() != count)
    return std::nullopt;
  SliceView view{node.input(0), {}};
  for (size_t i = 0; i < count; ++i) {
    const std::optional<size_t> axis =
        NormalizeAxis((*axes)[i], view.input->type());
    if (!axis || (*steps)[i] == 0 ||
        std::ranges::count(view.ranges, *axis, &SliceView::Range::axis) > 0)
      return std::nullopt;
    view.ranges.push_back({*axis, (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return SliceReading{std::move(view)};
}

std::optional<SliceView> ViewSlice(const Node& node) {
  std::optional<SliceReading> slice = ReadSlice(node, ViewDims);
  if (!slice || slice->drops_axes) return std::nullopt;
  return std::move(slice->view);
}

std::optional<PartView> ViewPart(const Value& part) {
  const Node* node = part.producer();
  if (!node) return std::nullopt;
  std::optional<PartView> view = PartOfGather(*node);
  if (auto slice = ViewSlice(*node)) view = PartOfSlice(*std::move(slice));
  if (const auto split = ViewSplit(*node))
    view = PartOfSplit(*split, part.index());
  if (!view) return std::nullopt;
  view->whole = view->input->type().dims()[view->axis].size();
  if (view->start < 0 || view->size <= 0 || view->whole < view->size ||
      view->start > view->whole - view->size)
    return std::nullopt;
  return view;
}

}  // namespace graphir
