#include "graphir/ops/layout_views.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <string_view>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/circle_layout.h"
#include "lib/ops/circle_ops.h"
#include "lib/ops/slice_reading.h"

namespace graphir {
namespace {

using Dims = std::vector<Dim>;
using Ints = std::vector<int64_t>;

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
  // No Dim holds the least integer, and the next is clamped alike.
  Dims bounds;
  for (const int64_t number : *numbers)
    bounds.emplace_back(std::max(number, -kLargest));
  return bounds;
}

std::optional<Ints> PermutationOf(const Node& node) {
  if (circle::MovesElements(node, circle::kTranspose) && node.input(1))
    return ViewInts(*node.input(1));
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
  const Op op = node.op();
  if (circle::MovesElements(node, circle::kSqueeze, {"squeeze_dims"}))
    return node.attributes().GetOr<Ints>("squeeze_dims", {});
  if (circle::MovesElements(node, circle::kExpandDims) && node.input(1))
    return ViewInts(*node.input(1));
  if (!op.domain().empty() || !Applies(node, op) ||
      !(op == ops::kSqueeze || op == ops::kUnsqueeze ||
        op.name().starts_with("Reduce")))
    return std::nullopt;
  return ListOperand(node, 1, "axes", {});
}

bool IsReshape(const Node& node) {
  const Op op = node.op();
  if (!op.domain().empty()) {
    return circle::MovesElements(node, circle::kReshape, {"new_shape"}) ||
           circle::MovesElements(node, circle::kSqueeze, {"squeeze_dims"}) ||
           circle::MovesElements(node, circle::kExpandDims);
  }
  return (op == ops::kReshape || op == ops::kFlatten || op == ops::kSqueeze ||
          op == ops::kUnsqueeze) &&
         node.input(0) && node.output(0) && Applies(node, op);
}

std::optional<ConcatView> ViewStack(const Node& node) {
  if (!circle::MovesElements(node, circle::kPack, {"values_count", "axis"}))
    return std::nullopt;
  const auto axis = node.attributes().GetOr<int64_t>("axis", 0);
  const auto is_alike = [&](const Value* input) {
    return input && circle::HaveSameEncoding(*input, *node.output(0));
  };
  if (!axis || !std::ranges::all_of(node.inputs(), is_alike))
    return std::nullopt;
  return ConcatView{node.inputs(), *axis};
}

std::optional<TransposeView> ViewTranspose(const Node& node) {
  std::optional<Ints> order = PermutationOf(node);
  if (!order) return std::nullopt;
  const std::optional<size_t> rank = node.input(0)->type().rank();
  if (rank && order->size() != rank) return std::nullopt;
  Ints sorted = *order;
  std::ranges::sort(sorted);
  for (int64_t i = 0; i < std::ssize(sorted); ++i) {
    if (sorted[i] != i) return std::nullopt;
  }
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
  if (!node.op().domain().empty()) return circle::ReadSlice(node, read);
  if (node.op() != ops::kSlice || !Applies(node, node.op()) || !node.input(0) ||
      !node.output(0) || !node.input(0)->type().rank())
    return std::nullopt;
  const std::optional<Dims> starts = Bounds(node, 1, "starts", read);
  const std::optional<Dims> ends = Bounds(node, 2, "ends", read);
  if (!starts || !ends) return std::nullopt;
  const size_t count = starts->size();
  Ints leading(count);
  std::iota(leading.begin(), leading.end(), 0);
  const std::optional<Ints> axes = ListOperand(node, 3, "axes", leading);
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

}  // namespace graphir
