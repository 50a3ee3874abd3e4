#include "passes/fuse/attention/path.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/refuse.h"
#include "passes/fuse/attention/chain.h"

namespace graphir::attention {
namespace {

using Kind = Step::Kind;

// These keep the work at one site constant.
constexpr size_t kLongestPath = 24;
constexpr size_t kMostNodesOnPath = 48;
constexpr size_t kMostUsesOnPath = 64;

constexpr std::pair<Kind, std::string_view> kNames[] = {
    {Kind::kMove, "move"},         {Kind::kCast, "cast"},
    {Kind::kScale, "scale"},       {Kind::kAdd, "add"},
    {Kind::kSubtract, "subtract"}, {Kind::kKeepWhere, "keep"},
    {Kind::kFillWhere, "fill"},    {Kind::kFloor, "floor"},
    {Kind::kGuard, "guard"}};

// Whether a product is a few nodes upstream of `value`.
bool FollowsProduct(const Value& value) {
  std::vector<const Value*> seen = {&value};
  for (size_t i = 0; i < seen.size(); ++i) {
    const Node* node = ProducerIn(value.graph(), *seen[i]);
    if (node && IsProduct(*node)) return true;
    if (!node || Applies(*node, ops::kAttention)) continue;
    for (const Value* input : node->inputs()) {
      if (seen.size() == kMostNodesOnPath) break;
      if (input && IsFloat(input->type().element_type())) seen.push_back(input);
    }
  }
  return false;
}

// Whether `node` leads to a Softmax, with no more than moves and elementwise
// nodes on the way.
bool LeadsToSoftmax(const Node* node) {
  for (size_t i = 0; node && i < kLongestPath; ++i) {
    if (Applies(*node, ops::kSoftmax)) return true;
    if ((!OnlyMoves(*node) && !IsElementwise(*node)) ||
        !node->output(0)->has_one_use())
      break;
    node = node->output(0)->uses().begin()->user();
  }
  return false;
}

Step StepOf(const MatchResult& match) {
  Step step{Kind::kMove, match.roots().front()->producer(),
            match.value(match.Has("s") ? "s" : "w"), match.value("mask"),
            match.scalar("number").value_or(0)};
  for (const auto& [kind, name] : kNames) {
    if (match.Has(name)) step.kind = kind;
  }
  if (const auto scale = ViewScale(*step.node)) step.number = scale->scale;
  return step;
}

// Bypasses `mask.expand_as(scores)`, as the step broadcasts its operand anyway.
void SkipBroadcast(Step& step, Path& path) {
  const Graph& graph = step.node->graph();
  const Node* expand =
      step.operand ? ProducerIn(graph, *step.operand) : nullptr;
  if (!expand || !Applies(*expand, ops::kExpand) || !expand->input(0) ||
      !expand->input(1))
    return;
  const std::optional<std::vector<Dim>> sizes = ViewDims(*expand->input(1));
  if (sizes && std::ranges::equal(*sizes, step.input->type().dims())) {
    step.operand = expand->input(0);
    path.broadcasts.push_back(expand);
  }
}

// Scores that stay for another reader would be computed twice. That pays only
// if the reader is another attention, as in LightGlue's cross attention.
void RequireNoOtherReader(const Path& path, const Value& weights) {
  const auto is_on_path = [&](const Node* node) {
    return std::ranges::any_of(path.steps, [&](const Step& step) {
      return step.node == node ||
             (step.kind == Kind::kGuard && step.operand->producer() == node);
    });
  };
  const auto count_others = [&](const Value& value, bool may_share) {
    size_t others = 0;
    size_t uses = 0;
    for (const Use& use : value.uses()) {
      if (++uses > kMostUsesOnPath) return uses;
      const Node* user = use.user();
      if (!user ||
          !(is_on_path(user) || HasTrait(*user, Trait::kReadsOnlyShape) ||
            (may_share && LeadsToSoftmax(user))))
        ++others;
    }
    return others;
  };
  size_t others = count_others(weights, false) - 1;  // Less the product.
  bool are_scores = true;
  for (const Step& step : path.steps) {
    others += count_others(*step.input, are_scores);
    are_scores &= step.kind != Kind::kSoftmax;
    if (!step.operand || step.kind == Kind::kGuard) continue;
    Require(!DependsOn(*step.operand, *path.first_product),
            "needs a mask that is not computed from the scores");
  }
  Require(others == 0,
          "must stay, as the scores or the weights have another use");
}

}  // namespace

std::string NameOf(Kind kind) {
  return std::string(
      std::ranges::find(kNames, kind, &std::pair<Kind, std::string_view>::first)
          ->second);
}

Path PathOf(const MatchResult& match) {
  Path path{match.value("product")->producer(), {}, {}};
  for (const MatchResult& step : match.steps())
    path.steps.push_back(StepOf(step));
  const Node* softmax = match.node("softmax");
  const auto num_adjustments = std::ranges::count_if(
      match.steps(), [](const MatchResult& step) { return step.Has("s"); });
  path.steps.insert(path.steps.begin() + num_adjustments,
                    {Kind::kSoftmax, softmax, softmax->input(0)});
  for (Step& step : path.steps) SkipBroadcast(step, path);
  RequireNoOtherReader(path, *match.value("weights"));
  return path;
}

bool AreScoresNotBiases(const MatchResult& match) {
  return std::ranges::none_of(match.steps(), [](const MatchResult& step) {
    const Type& sum = step.roots().front()->type();
    return step.Has("add") && !HaveSameShape(step.value("s")->type(), sum) &&
           HaveSameShape(step.value("mask")->type(), sum) &&
           FollowsProduct(*step.value("mask"));
  });
}

}  // namespace graphir::attention
