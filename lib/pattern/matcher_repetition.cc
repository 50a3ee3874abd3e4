// Matches one pattern many times: along a chain, or among the users of a value.

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/pattern/matcher.h"

namespace graphir::pattern::internal {
namespace {

template <typename Item>
std::vector<Item> TakeTail(std::vector<Item>& trail, size_t first) {
  const auto start = trail.begin() + static_cast<ptrdiff_t>(first);
  std::vector<Item> tail(start, trail.end());
  trail.erase(start, trail.end());
  return tail;
}

template <typename Item>
void PutTail(std::vector<Item>& trail, size_t first,
             const std::vector<Item>& tail) {
  TakeTail(trail, first);
  trail.insert(trail.end(), tail.begin(), tail.end());
}

}  // namespace

Matcher::Mark Matcher::Here() const {
  return {result_.nodes_.size(), result_.bindings_.size(), calls_.size(),
          choices_.size(), casts_.size()};
}

// Sets aside what has been matched since `start`, as the step at `position`, so
// that the same pattern can match again.
bool Matcher::CloseStep(const Mark& start, Value& root, size_t position,
                        Next next) {
  const auto bindings = TakeTail(result_.bindings_, start.bindings);
  const auto calls = TakeTail(calls_, start.calls);
  const auto choices = TakeTail(choices_, start.choices);
  MatchResult step;
  step.names_ = result_.names_;
  step.roots_ = {&root};
  step.nodes_.assign(
      result_.nodes_.begin() + static_cast<ptrdiff_t>(start.nodes),
      result_.nodes_.end());
  for (const auto& binding : bindings)
    (rule_.step_names.contains(binding.name) ? step : result_)
        .bindings_.push_back(binding);
  std::vector<MatchResult>& steps = result_.steps_;
  steps.insert(steps.begin() + static_cast<ptrdiff_t>(position),
               std::move(step));
  if (next()) return true;
  steps.erase(steps.begin() + static_cast<ptrdiff_t>(position));
  PutTail(result_.bindings_, start.bindings, bindings);
  PutTail(calls_, start.calls, calls);
  PutTail(choices_, start.choices, choices);
  return false;
}

bool Matcher::MatchThrough(const Expr& expr, Value& value, const Value& at,
                           Next next, bool is_root) {
  const Mark start = Here();
  const auto go_on = [&, before = progress_] {
    // Most steps are common operators, so they bring no match nearer.
    const int after = std::exchange(progress_, before);
    Value* input = result_.value(expr.link);
    const bool found =
        input && input != &value && CloseStep(start, value, 0, [&] {
          return MatchThrough(expr, *input, value, next, false);
        });
    is_trying_step_ = true;
    progress_ = after;
    return found;
  };
  is_trying_step_ = true;
  const bool is_longer = result_.steps_.size() < kMostSteps &&
                         LocalProducer(value) &&
                         Match(expr.operands.back().expr(), &value, at, go_on);
  is_trying_step_ = false;
  if (is_longer || is_root) return is_longer;
  if (Match(expr.operands.front().expr(), &value, at, next)) return true;
  // If one other node is all that breaks the chain, that is the explanation.
  const Node* other = LocalProducer(value);
  if (!explaining_ || !faults_.empty() || !other || other->op() == root_->op())
    return false;
  const auto fault = [&] {
    return Fault{"a step that the rule looks through", DescribeSource(value)};
  };
  return Expect(false, value, fault, [&] {
    return std::ranges::any_of(other->inputs(), [&](Value* input) {
      return input && MatchThrough(expr, *input, value, next, false);
    });
  });
}

// Only the first root is searched in every way. Each other keeps its first
// match.
bool Matcher::MatchUsers(const Expr& expr, Value& value, Next next) {
  const Expr& each = expr.operands.front().expr();
  const auto match_one = [&](Value& root, Next then) {
    const Mark start = Here();
    return Match(each, &root, root, [&] {
      return Covers(root) &&
             CloseStep(start, root, result_.steps_.size(), then);
    });
  };
  return match_one(value, [&] {
    const Mark first = Here();
    const int progress = progress_;
    std::vector<Node*> nodes = NodesAbove();
    std::ranges::sort(
        nodes, [](const Node* a, const Node* b) { return a->IsBefore(*b); });
    for (const Node* node : nodes) {
      Value* root = node->output(0);
      if (root && !node->is_dead() && !Covers(*root) &&
          match_one(*root, [&] { return faults_.empty(); }))
        result_.roots_.push_back(root);
    }
    if (next()) return true;
    progress_ = progress;
    TakeTail(result_.roots_, 1);
    TakeTail(result_.steps_, 1);
    TakeTail(result_.nodes_, first.nodes);
    TakeTail(result_.bindings_, first.bindings);
    TakeTail(casts_, first.casts);
    return false;
  });
}

}  // namespace graphir::pattern::internal
