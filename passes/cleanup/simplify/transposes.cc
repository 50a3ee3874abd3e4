// Merges two Transposes across the elementwise nodes between them, and a
// Transpose with the reshapes on both sides of it.

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

constexpr size_t kMostNodesBetween = 8;
// Larger constants are not moved, as that might store them twice.
constexpr size_t kMostMovedBytes = 4096;

// The one input of an elementwise node that is no small constant.
Value* VaryingInput(const Node& node) {
  Value* varying = nullptr;
  for (Value* input : node.inputs()) {
    const auto data = input ? ViewConstant(*input) : std::nullopt;
    if (!input || (data && data->bytes().size() <= kMostMovedBytes)) continue;
    if (varying) return nullptr;
    varying = input;
  }
  const bool fits = varying && varying->type().rank() &&
                    varying->type().rank() == node.output(0)->type().rank();
  return fits ? varying : nullptr;
}

// The sizes of `constant`, with leading 1s up to `rank`.
Ints InRank(const Value& constant, size_t rank) {
  Ints shape(rank - constant.type().dims().size(), 1);
  for (const Dim size : constant.type().dims()) shape.push_back(size.size());
  return shape;
}

// Whether the constants of an elementwise node suit a result of the type
// `result`, whose axes are in another order.
bool CanMove(const Node& node, const Ints& order, const Type& result) {
  return std::ranges::all_of(node.inputs(), [&](const Value* input) {
    if (!input || !ViewConstant(*input)) return true;
    if (input->type().rank() > order.size()) return false;
    const Ints shape = InRank(*input, order.size());
    std::vector<Dim> moved;
    for (const int64_t axis : order) moved.emplace_back(shape[axis]);
    return !BroadcastsSlowly(moved, result.dims());
  });
}

// The constant operand of an elementwise node, for a result in another order.
Value* Moved(Value* constant, const Ints& order, Emitter& emit) {
  if (!constant || IsSingleConstant(*constant)) return constant;
  const Ints shape = InRank(*constant, order.size());
  return emit.Transpose(emit.Call(ops::kReshape, {constant, emit.List(shape)}),
                        order);
}

// The permutation from `from` to `to` that has the axes above size 1 in the
// order `moved`.
std::optional<Ints> WithUnitAxes(const Ints& moved, std::span<const Dim> from,
                                 std::span<const Dim> to) {
  Ints order;
  auto next = moved.begin();
  auto unit = from.begin();
  for (const Dim size : to) {
    if (size == 1) {
      unit = std::find(unit, from.end(), size);
      if (unit == from.end()) return std::nullopt;
      order.push_back(unit++ - from.begin());
    } else {
      if (next == moved.end() || from[*next] != size) return std::nullopt;
      order.push_back(*next++);
    }
  }
  if (order.size() != from.size()) return std::nullopt;
  return order;
}

}  // namespace

Pass::Result MergeTransposes(Node& node, PassContext& context) {
  const std::optional<TransposeView> second = ViewTranspose(node);
  if (!second) return false;
  std::vector<const Node*> between;  // The last first.
  Value* value = second->input;
  for (const Node* step = SoleProducer(value, node);
       step && IsElementwise(*step) && !builtins::IsBuiltin(*step) &&
       between.size() < kMostNodesBetween;
       step = SoleProducer(value, node)) {
    between.push_back(step);
    value = VaryingInput(*step);
    if (!value || !CanMove(*step, second->permutation, node.output(0)->type()))
      return false;
  }
  const Node* inner = ProducerIn(node.graph(), *value);
  const auto first = inner ? ViewTranspose(*inner) : std::nullopt;
  if (!first || first->permutation.size() != second->permutation.size())
    return false;
  const Ints both = Permuted(first->permutation, second->permutation);
  // Otherwise as many Transposes would be left.
  if (!between.empty() && !value->has_one_use() &&
      !std::ranges::is_sorted(both))
    return false;

  Rewrite rewrite(context, node, "chain.transpose");
  rewrite.Cover(*inner);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    Value* result = emit.Transpose(first->input, both);
    for (; !between.empty(); between.pop_back()) {
      const Node& step = *between.back();
      Values inputs;
      for (Value* input : step.inputs()) {
        inputs.push_back(
            input == value ? result : Moved(input, second->permutation, emit));
      }
      rewrite.Cover(step);
      result = emit.Call(step.op(), inputs, step.attributes());
      value = step.output(0);
    }
    return result;
  });
}

Pass::Result UnwrapTranspose(Node& node, PassContext& context) {
  const Node* middle = SoleProducer(node.input(0), node);
  const auto transpose = middle ? ViewTranspose(*middle) : std::nullopt;
  if (!transpose) return false;
  const Node* first = ProducerIn(node.graph(), *transpose->input);
  if (!first || !IsReshape(*first)) return false;
  const Type& from = first->input(0)->type();
  const Type& to = node.output(0)->type();
  if (!from.rank() || !to.rank() || !transpose->input->type().rank())
    return false;
  if (builtins::IsBuiltin(node) && from.rank() > builtins::kMostTransposedAxes)
    return false;
  const auto groups = Regrouping(from.dims(), transpose->input->type().dims());
  const auto splits = [](const AxisGroup& group) {
    return group.to.size() > 1;
  };
  if (!groups || std::ranges::any_of(*groups, splits)) return false;
  Ints moved;
  for (const int64_t axis : transpose->permutation) {
    const auto group = std::ranges::find(*groups, Ints{axis}, &AxisGroup::to);
    if (group != groups->end())
      moved.insert(moved.end(), group->from.begin(), group->from.end());
  }
  const std::optional<Ints> order = WithUnitAxes(moved, from.dims(), to.dims());
  if (!order) return false;
  Rewrite rewrite(context, node, "chain.transpose");
  rewrite.Cover(*first);
  rewrite.Cover(*middle);
  return rewrite.ReplaceSite(
      [&](Emitter& emit) { return emit.Transpose(first->input(0), *order); });
}

}  // namespace graphir::simplify
