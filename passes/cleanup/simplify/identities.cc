// Removes nodes that give back one of their inputs.

#include <algorithm>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

// Whether broadcasting with `other` leaves the shape of `kept` as it is.
bool Absorbs(const Value& kept, const Value& other) {
  const std::span<const Dim> mine = kept.type().dims();
  const std::span<const Dim> theirs = other.type().dims();
  return other.type().rank() && theirs.size() <= mine.size() &&
         std::ranges::equal(theirs, mine.last(theirs.size()), [](Dim a, Dim b) {
           return a == 1 || (a == b && a.is_known());
         });
}

using Finder = std::function<Value*(const Node&)>;

// Before opset 7, attributes ask for another kind of broadcasting.
Finder Neutral(double number, bool commutes) {
  return [=](const Node& node) -> Value* {
    if (node.inputs().size() != 2 || !node.input(1) ||
        !StandardAttributes(node).empty())
      return nullptr;
    for (size_t kept = 0; kept < (commutes ? 2 : 1); ++kept) {
      const Value* other = node.input(1 - kept);
      if (Absorbs(*node.input(kept), *other) && IsConstantOf(other, number))
        return node.input(kept);
    }
    return nullptr;
  };
}

Finder FirstInputIf(bool (*test)(const Node&)) {
  return [=](const Node& node) { return test(node) ? node.input(0) : nullptr; };
}

bool KeepsShape(const Node& node) {
  return HaveSameShape(node.input(0)->type(), node.output(0)->type());
}

bool HasOneInput(const Node& node) { return node.inputs().size() == 1; }

// In a file, a graph returns only what it defines itself, each under one name.
bool CanStandFor(const Value& input, const Node& node) {
  return !IsReturned(*node.output(0)) ||
         (&input.graph() == &node.graph() &&
          input.kind() != Value::Kind::kInput && !input.is_pinned() &&
          !MayBeReturned(input));
}

bool IsNeedlessCopy(const Node& node) {
  return CanStandFor(*node.input(0), node);
}

bool IsNeedlessCast(const Node& node) {
  const std::optional<CastView> cast = ViewCast(node);
  return cast && cast->to == cast->input->type().element_type();
}

bool IsNeedlessTranspose(const Node& node) {
  const std::optional<TransposeView> transpose = ViewTranspose(node);
  return transpose && std::ranges::is_sorted(transpose->permutation);
}

bool IsNeedlessSlice(const Node& node) {
  const auto slice = KeepsShape(node) ? ViewSlice(node) : std::nullopt;
  return slice && std::ranges::all_of(slice->ranges, [](const auto& range) {
           return range.step > 0;
         });
}

bool IsNeedlessPad(const Node& node) {
  const auto* pads = node.attributes().Get<std::vector<int64_t>>("pads");
  return pads ? std::ranges::count(*pads, 0) == std::ssize(*pads)
              : IsConstantOf(node.input(1), 0);
}

Value* ChosenOperand(const Node& node) {
  if (!node.input(1) || !node.input(2)) return nullptr;
  const bool first = IsConstantOf(node.input(0), 1);
  Value* kept = node.input(first ? 1 : 2);
  return (first || IsConstantOf(node.input(0), 0)) &&
                 Absorbs(*kept, *node.input(0)) &&
                 Absorbs(*kept, *node.input(first ? 2 : 1))
             ? kept
             : nullptr;
}

const std::unordered_map<Op, Finder>& Finders() {
  static const auto* const kFinders = new std::unordered_map<Op, Finder>{
      {ops::kAdd, Neutral(0, true)},
      {ops::kSub, Neutral(0, false)},
      {ops::kMul, Neutral(1, true)},
      {ops::kDiv, Neutral(1, false)},
      {ops::kPow, Neutral(1, false)},
      {ops::kAnd, Neutral(1, true)},
      {Op("Or"), Neutral(0, true)},
      {ops::kWhere, ChosenOperand},
      {ops::kIdentity, FirstInputIf(IsNeedlessCopy)},
      // One that may train has an effect, and does not get this far.
      {ops::kDropout, FirstInputIf([](const Node&) { return true; })},
      {ops::kCast, FirstInputIf(IsNeedlessCast)},
      {ops::kCastLike, FirstInputIf(IsNeedlessCast)},
      {ops::kConcat, FirstInputIf(HasOneInput)},
      {ops::kMax, FirstInputIf(HasOneInput)},
      {Op("Mean"), FirstInputIf(HasOneInput)},
      {Op("Min"), FirstInputIf(HasOneInput)},
      {Op("Sum"), FirstInputIf(HasOneInput)},
      {ops::kSplit, FirstInputIf([](const Node& node) {
         return node.outputs().size() == 1;
       })},
      {ops::kExpand, FirstInputIf(KeepsShape)},
      {ops::kFlatten, FirstInputIf(KeepsShape)},
      {ops::kReshape, FirstInputIf(KeepsShape)},
      {ops::kSqueeze, FirstInputIf(KeepsShape)},
      {ops::kTile, FirstInputIf(KeepsShape)},
      {ops::kTranspose, FirstInputIf(IsNeedlessTranspose)},
      {ops::kSlice, FirstInputIf(IsNeedlessSlice)},
      {ops::kPad, FirstInputIf(IsNeedlessPad)},
      {builtins::Named("BROADCAST_TO"), FirstInputIf(KeepsShape)},
      {builtins::Named("MIRROR_PAD"), FirstInputIf(IsNeedlessPad)},
      {builtins::Named("PAD"), FirstInputIf(IsNeedlessPad)},
      {builtins::Named("PADV2"), FirstInputIf(IsNeedlessPad)},
      {builtins::Named("TILE"), FirstInputIf(KeepsShape)},
  };
  return *kFinders;
}

Pass::Result DropEmptyParts(Node& node, PassContext& context) {
  const std::optional<ConcatView> concat = ViewConcat(node);
  if (!concat) return false;
  std::vector<Value*> parts;
  for (Value* part : concat->inputs) {
    const std::optional<size_t> axis =
        NormalizeAxis(concat->axis, part->type());
    if (!axis || part->type().dims()[*axis] != 0) parts.push_back(part);
  }
  if (parts.empty() || parts.size() == concat->inputs.size()) return false;
  Rewrite rewrite(context, node, "identity");
  return rewrite.ReplaceSite(
      rewrite.Emit(ops::kConcat, parts, StandardAttributes(node)));
}

}  // namespace

Pass::Result RemoveIdentity(Node& node, PassContext& context) {
  const Op op = KindOf(node);
  const auto finder = Finders().find(op);
  if (finder == Finders().end()) return false;
  Value* same = finder->second(node);
  if (!same) return op == ops::kConcat ? DropEmptyParts(node, context) : false;
  // Export would only put a RESHAPE in its place.
  if (builtins::IsBuiltin(node) && !CanStandFor(*same, node)) return false;

  if (std::ranges::any_of(node.outputs().subspan(1), IsUsed) ||
      context.effects().EffectOf(node) != Effect::kNone)
    return false;
  return Rewrite(context, node, "identity").ReplaceSite(same);
}

}  // namespace graphir::simplify
