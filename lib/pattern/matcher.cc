#include "lib/pattern/matcher.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "lib/support/hash_tables.h"

namespace graphir::pattern::internal {
namespace {

// These keep the work at one node constant, whatever the graph.
constexpr int64_t kMaxSteps = 100'000;
constexpr int64_t kStepsOfConditions = 64;
constexpr size_t kMaxUsesSearched = 512;

// The fewest pieces that Advance counts in a match of `expr`.
int CountPieces(const Expr& expr) {
  if (expr.kind == Kind::kThrough)
    return CountPieces(expr.operands.front().expr());
  int size =
      expr.is_choice() ? std::numeric_limits<int>::max()
      : (expr.is_call() && expr.forms.empty()) || expr.kind == Kind::kNumber
          ? 1
          : 0;
  for (const Tree& operand : expr.operands) {
    const int part = CountPieces(operand.expr());
    size = expr.is_choice() ? std::min(size, part) : size + part;
  }
  return size;
}

}  // namespace

std::vector<Op> OperatorsIn(const Operators& among, const Module& module) {
  std::vector<Op> ops = among.ops;
  for (const Trait trait : among.traits)
    std::ranges::copy(OpRegistry::Of(module).OpsWith(trait),
                      std::back_inserter(ops));
  return ops;
}

std::string DescribeSource(const Value& value) {
  if (const std::optional<ScalarView> scalar = ViewScalar(value)) {
    return absl::StrCat("the constant ", scalar->number);
  }
  if (ViewConstant(value)) return "a constant of " + value.type().ToString();
  const Node* node = value.producer();
  if (!node) return "an input";
  const auto* fused =
      node->attributes().Get<std::string>("fused_activation_function");
  return node->op().ToString() + (fused ? " with " + *fused : "");
}

Matcher::Matcher(const RuleDefinition& rule) : rule_(rule) {
  result_.names_ = rule.names;
  for (const Tree& pattern : rule.patterns)
    size_ += CountPieces(pattern.expr());
  ForEachExpr(rule.patterns.front().expr(), [&](const Expr& expr) {
    num_root_outputs_ = std::max(num_root_outputs_, expr.num_outputs);
  });
}

Node* Matcher::NodeOf(const Expr& call) const {
  const auto it =
      std::ranges::find(calls_, &call, &std::pair<const Expr*, Node*>::first);
  return it == calls_.end() ? nullptr : it->second;
}

std::optional<size_t> Matcher::ChoiceAt(const Expr& among) const {
  const auto it = std::ranges::find(choices_, &among, &Choice::among);
  return it == choices_.end() ? std::nullopt : std::optional(it->index);
}

bool Matcher::MatchAt(Node& root) {
  explaining_ = false;
  return Search(root);
}

std::optional<RankedMiss> Matcher::ExplainAt(Node& root) {
  explaining_ = true;
  closest_.reset();
  Search(root);
  return std::move(closest_);
}

bool Matcher::Search(Node& root) {
  root_ = &root;
  steps_left_ = kMaxSteps;
  progress_ = 0;
  result_.roots_.clear();
  result_.nodes_.clear();
  result_.bindings_.clear();
  result_.steps_.clear();
  leftovers_.clear();
  calls_.clear();
  choices_.clear();
  casts_.clear();
  respelt_.clear();
  arithmetic_.clear();
  for (size_t i = 0; i < num_root_outputs_; ++i) {
    Value* value = root.output(i);
    if (value && With(result_.roots_, value, [&] {
          return Match(
              rule_.patterns.front().expr(), value, *value,
              [&] { return MatchOtherRoots(1); }, true);
        })) {
      return true;
    }
  }
  return false;
}

// `x * 1` is also any bare value; a match must cover the node that it replaces.
bool Matcher::Covers(const Value& root) const {
  return std::ranges::count(result_.nodes_, root.producer()) > 0;
}

bool Matcher::MatchOtherRoots(size_t index) {
  if (!Covers(*result_.roots_.back())) return false;
  if (index == rule_.patterns.size()) {
    steps_left_ -= kStepsOfConditions;
    return CheckCastsKeepPrecision([&] { return Finish(0); });
  }
  for (const Node* node : NodesAbove()) {
    for (Value* value : node->outputs()) {
      if (!value || std::ranges::count(result_.roots_, value) > 0) continue;
      if (With(result_.roots_, value, [&] {
            return Match(rule_.patterns[index].expr(), value, *value,
                         [&] { return MatchOtherRoots(index + 1); });
          })) {
        return true;
      }
    }
  }
  return false;
}

// The matched nodes, and those that use what has been matched, nearest first.
std::vector<Node*> Matcher::NodesAbove() const {
  std::vector<Node*> nodes;
  HashSet<const Node*> seen;
  const auto add = [&](Node* node) {
    if (node && &node->graph() == &root_->graph() && seen.insert(node).second) {
      nodes.push_back(node);
    }
  };
  size_t num_uses = 0;
  const auto add_users = [&](const Value* value) {
    if (!value) return;
    for (const Use& use : value->uses()) {
      if (++num_uses > kMaxUsesSearched) return;
      add(use.user());
    }
  };
  std::ranges::for_each(result_.nodes_, add);
  for (const auto& binding : result_.bindings_)
    add_users(result_.value(binding.name));
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::ranges::for_each(nodes[i]->outputs(), add_users);
  }
  return nodes;
}

bool Matcher::Finish(size_t condition) {
  if (condition < rule_.conditions.size()) {
    // A predicate may count on the guards, so it is not asked past a fault.
    const auto& check = rule_.conditions[condition];
    const bool holds = !faults_.empty() || check.second(result_);
    // A lone node that only fails a condition, as a narrow Concat does, is as
    // it should be.
    if (!holds && result_.nodes_.size() == 1) return false;
    return Expect(
        holds, *result_.roots_.front(),
        [&] { return Fault{check.first, "otherwise"}; },
        [&] { return Finish(condition + 1); });
  }
  if (faults_.empty()) return true;
  Record(true, *faults_.front().first, faults_.front().second);
  return false;
}

// A Cast to fewer bits than both the inputs and the result have rounds on
// purpose, so a match must not look through it.
bool Matcher::CheckCastsKeepPrecision(Next next) {
  for (const Node* cast : casts_) {
    for (const Value* side : {cast->input(0), cast->output(0)}) {
      const ElementType type = side->type().element_type();
      const auto is_held = [&](const Value* end) {
        return end && HoldsEvery(type, end->type().element_type());
      };
      if (std::ranges::any_of(result_.roots_, is_held) ||
          std::ranges::any_of(result_.bindings_, [&](const auto& binding) {
            return is_held(result_.value(binding.name));
          })) {
        continue;
      }
      return Expect(
          false, *side,
          [&] {
            return Fault{"no less precision than the input or the result has",
                         std::string(ToString(type))};
          },
          next);
    }
  }
  return next();
}

void Matcher::NoteFailure(const Value& at, Wording wording) {
  // A pattern that runs into an input is no near miss.
  if (!is_trying_step_ && faults_.empty() && progress_ > 0 &&
      2 * progress_ >= size_ && at.kind() != Value::Kind::kInput) {
    Record(false, at, wording);
  }
}

void Matcher::Record(bool complete, const Value& at, Wording wording) {
  const decltype(RankedMiss::closeness) closeness = {
      complete, -static_cast<int>(faults_.size()),
      -static_cast<int>(leftovers_.size()), progress_,
      complete ? result_.nodes_.size() : 0};
  if (closest_ && closest_->closeness >= closeness) return;
  Fault fault = wording();
  closest_ = {
      closeness,
      {rule_.name, Describe(at), at.producer() ? at.producer()->name() : "",
       std::move(fault.expected), std::move(fault.found),
       complete && !fault.is_structural}};
}

}  // namespace graphir::pattern::internal
