// Merges a node with the one of its kind that computes its input.

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

using Range = SliceView::Range;

bool IsNumber(ElementType type) {
  return IsFloat(type) || IsInteger(type) || type == ElementType::kBool;
}

// Whether a Cast from `narrow` to `wide` changes no number.
bool Widens(ElementType narrow, ElementType wide) {
  if (narrow == ElementType::kBool) return IsNumber(wide);
  if (!IsInteger(narrow)) return HoldsEvery(wide, narrow);
  const int bits = BitWidth(narrow);
  if (IsFloat(wide))
    return bits < 64 &&
           Epsilon(wide) * static_cast<double>(int64_t{1} << bits) <= 2;
  return IsInteger(wide) && (wide == narrow || (BitWidth(wide) > bits &&
                                                (IsSignedInteger(wide) ||
                                                 !IsSignedInteger(narrow))));
}

Pass::Result MergeCasts(Node& node, const Node& inner, PassContext& context) {
  const std::optional<CastView> first = ViewCast(inner);
  const std::optional<CastView> second = ViewCast(node);
  if (!first || !second) return false;
  const ElementType from = first->input->type().element_type();
  // An integer that does not fit wraps, and a float that does not is undefined.
  const bool may_overflow = IsFloat(first->to) && IsInteger(from) &&
                            IsInteger(second->to) && !Widens(from, second->to);
  if (!Widens(from, first->to) || !IsNumber(second->to) || may_overflow)
    return false;
  Rewrite rewrite(context, node, "chain.cast");
  rewrite.Cover(inner);
  return rewrite.ReplaceSite(
      rewrite.Emit(ops::kCast, {first->input}, {{"to", second->to}}));
}

// Turns a CastLike into a Cast. Its second input only names a type, and may be
// all that keeps it from folding.
Pass::Result ResolveCastLike(Node& node, PassContext& context) {
  const std::optional<CastView> cast = ViewCast(node);
  if (!cast) return false;
  Attributes attributes = node.attributes();
  attributes.Set("to", cast->to);
  Rewrite rewrite(context, node, "chain.cast");
  return rewrite.ReplaceSite(
      rewrite.Emit(ops::kCast, {cast->input}, std::move(attributes)));
}

bool IsFixed(const Range& range) {
  return range.start.has_size() && range.end.has_size();
}

// Counts both bounds from the front, if that can be done.
bool CountFromFront(Range& range, Dim whole) {
  for (Dim* bound : {&range.start, &range.end}) {
    if (bound->size() < 0 && whole.is_static())
      *bound = std::max<int64_t>(bound->size() + whole.size(), 0);
  }
  return range.step == 1 && range.start.is_static() && range.end.is_static();
}

int64_t SaturatingSum(Dim a, Dim b) {
  const Dim sum = a + b;
  return sum.has_size() ? sum.size() : std::numeric_limits<int64_t>::max();
}

Pass::Result MergeSlices(Node& node, const Node& inner, PassContext& context) {
  if (!node.input(0)->has_one_use()) return false;
  const std::optional<SliceView> first = ViewSlice(inner);
  const std::optional<SliceView> second = ViewSlice(node);
  if (!first || !second || !std::ranges::all_of(first->ranges, IsFixed) ||
      !std::ranges::all_of(second->ranges, IsFixed))
    return false;
  std::vector<Range> ranges = first->ranges;
  for (Range range : second->ranges) {
    const auto outer = std::ranges::find(ranges, range.axis, &Range::axis);
    if (outer == ranges.end()) {
      ranges.push_back(range);
      continue;
    }
    if (!CountFromFront(*outer, first->input->type().dims()[range.axis]) ||
        !CountFromFront(range, second->input->type().dims()[range.axis]))
      return false;
    outer->end =
        std::min(outer->end.size(), SaturatingSum(outer->start, range.end));
    outer->start = SaturatingSum(outer->start, range.start);
  }
  std::vector<Ints> lists(4);
  for (const auto& [axis, start, end, step] : ranges) {
    lists[0].push_back(start.size());
    lists[1].push_back(end.size());
    lists[2].push_back(static_cast<int64_t>(axis));
    lists[3].push_back(step);
  }
  if (std::ranges::count(lists[3], 1) == std::ssize(ranges)) lists.pop_back();
  Rewrite rewrite(context, node, "chain.slice");
  rewrite.Cover(inner);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    Values inputs = {first->input};
    for (const Ints& list : lists) inputs.push_back(emit.List(list));
    return emit.Call(ops::kSlice, inputs);
  });
}

}  // namespace

Pass::Result MergeChain(Node& node, PassContext& context) {
  const Op op = KindOf(node);
  if (op == ops::kCastLike) return ResolveCastLike(node, context);
  if (op == ops::kTranspose) return MergeTransposes(node, context);
  const Node* inner = ProducerIn(node.graph(), *node.input(0));
  if (op == ops::kSlice) {
    const Pass::Result merged =
        inner ? MergeSlices(node, *inner, context) : false;
    return merged.value_or(true) ? merged : JoinSlices(node, context);
  }
  if (!inner) return false;
  if (KeepsOrder(node)) {
    if (KeepsOrder(*inner)) return MergeReshapes(node, *inner, context);
    if (KindOf(*inner) == ops::kTranspose)
      return UnwrapTranspose(node, context);
    const Pass::Result unwrapped = UnwrapDense(node, context);
    return unwrapped.value_or(true) ? unwrapped : UnwrapBuiltin(node, context);
  }
  return op == ops::kCast && KindOf(*inner) == op
             ? MergeCasts(node, *inner, context)
             : false;
}

}  // namespace graphir::simplify
