#include "lib/ops/trip_count.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::experimental {
namespace {

constexpr int kMostConditionNodes = 32;
// Exporters write this or more for a loop without a cap. A long sequence can
// reach any lower one.
constexpr int64_t kUncapped = std::numeric_limits<int32_t>::max();

const Op kGreater("Greater");
const Op kGreaterOrEqual("GreaterOrEqual");
const Op kLess("Less");
const Op kLessOrEqual("LessOrEqual");

// A number that is positive just if the comparison holds.
Dim MarginOf(const Node& node, const IndexScope& scope) {
  const Op op = StandardOp(node);
  const Dim excess = scope.Index(node.input(1)) - scope.Index(node.input(0));
  if (op == kLess) return excess;
  if (op == kLessOrEqual) return excess + 1;
  if (op == kGreater) return 0 - excess;
  if (op == kGreaterOrEqual) return 1 - excess;
  return {};
}

// The condition holds just if all of these are positive.
std::vector<Dim> MarginsOf(Value* condition, const IndexScope& scope,
                           const Value* known_true = nullptr) {
  std::vector<Dim> margins;
  std::vector<Value*> pending = {condition};
  for (int budget = kMostConditionNodes; !pending.empty(); --budget) {
    const Value* value = scope.Unshaped(pending.back());
    pending.pop_back();
    const Node* node = value->producer();
    if (value == known_true) continue;
    if (const std::optional<ScalarView> fixed = ViewScalar(*value)) {
      if (fixed->number == 0) return {Dim()};
      continue;
    }
    if (budget == 0 || !node || !Applies(*node, node->op())) return {Dim()};
    if (const std::optional<CastView> cast = ViewCast(*node);
        cast && cast->input->type().element_type() == ElementType::kBool) {
      pending.push_back(cast->input);
    } else if (!node->input(0) || !node->input(1)) {
      return {Dim()};
    } else if (StandardOp(*node) == ops::kAnd) {
      pending.insert(pending.end(), {node->input(0), node->input(1)});
    } else {
      margins.push_back(MarginOf(*node, scope));
    }
  }
  return margins;
}

bool IsNotBelow(Dim a, Dim b) {
  return a.size() >= kUncapped || (a - b).is_never_negative();
}

}  // namespace

void TripCount::AddLimit(Dim limit) {
  limits_.push_back(limit);
  entries_.push_back(limit);
}

void TripCount::AddEntryTest(Value* condition, const IndexScope& scope) {
  for (const Dim margin : MarginsOf(condition, scope)) {
    guards_.push_back(margin);
    entries_.push_back(margin);
  }
}

void TripCount::AddTestBefore(Value* condition, const IndexScope& scope) {
  for (const Dim margin : MarginsOf(condition, scope)) AddTest(margin, true);
}

void TripCount::AddTestAfter(Value* condition, const IndexScope& scope,
                             const Value* so_far) {
  for (const Dim margin : MarginsOf(condition, scope, so_far))
    AddTest(margin, false);
}

void TripCount::AddTest(Dim margin, bool is_before_trip) {
  const Dim at_first = margin.Substitute(
      [](Dim symbol) { return symbol == Trip() ? Dim(0) : symbol; });
  if (margin == at_first) {
    guards_.push_back(margin);
  } else if (margin + Trip() != at_first) {
    limits_.emplace_back();
  } else if (is_before_trip) {
    AddLimit(at_first);
  } else {
    limits_.push_back(at_first.size() >= kUncapped ? at_first : at_first + 1);
  }
}

Dim TripCount::Get() const {
  if (limits_.empty()) return {};
  Dim count = limits_.front();
  for (const Dim limit : limits_) {
    if (!IsNotBelow(limit, count)) count = limit;
  }
  const auto allows_all = [&](Dim limit) { return IsNotBelow(limit, count); };
  const auto allows_any = [&](Dim guard) {
    return IsNotBelow(guard, 1) || IsNotBelow(guard, count);
  };
  const bool is_sound =
      count.is_symbolic()
          ? count.is_never_negative() && std::ranges::count(entries_, count) > 0
          : count.size() > 0 && count.size() < kIndexLimit;
  return is_sound && std::ranges::all_of(limits_, allows_all) &&
                 std::ranges::all_of(guards_, allows_any)
             ? count
             : Dim();
}

}  // namespace graphir::experimental
