#include "passes/fuse/attention/path.h"

#include <algorithm>
#include <optional>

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
constexpr size_t kMostInputsOfStep = 3;

const Op kIsNaN("IsNaN");

bool IsSoftmax(const Node& node) {
  return Applies(node, ops::kSoftmax) && node.input(0);
}

// The nearest node upstream of `value` that is `wanted`. The search does not go
// past a product.
const Node* FindUpstream(const Value& value, bool (*wanted)(const Node&)) {
  std::vector<const Value*> seen = {&value};
  for (size_t i = 0; i < seen.size() && i < kMostNodesOnPath; ++i) {
    const Node* node = ProducerIn(value.graph(), *seen[i]);
    if (node && wanted(*node)) return node;
    if (!node || IsProduct(*node) || Applies(*node, ops::kAttention)) continue;
    for (const Value* input : node->inputs().first(
             std::min(node->inputs().size(), kMostNodesOnPath))) {
      if (input && IsFloat(input->type().element_type()) &&
          seen.size() < kMostNodesOnPath)
        seen.push_back(input);
    }
  }
  return nullptr;
}

std::vector<Step> StepsOfWhere(const Node& node) {
  Value* condition = node.input(0);
  if (const auto fill = ViewScalar(*node.input(2)))
    return {{Kind::kKeepWhere, &node, node.input(1), condition, fill->number}};
  const auto fill = ViewScalar(*node.input(1));
  if (!fill) return {};
  const Node* test = ProducerIn(node.graph(), *condition);
  if (test && Applies(*test, kIsNaN) && test->input(0) == node.input(2) &&
      fill->number == 0)
    return {{Kind::kGuard, &node, node.input(2), condition}};
  return {{Kind::kFillWhere, &node, node.input(2), condition, fill->number}};
}

// Each way in which `node` may be a step.
std::vector<Step> StepsOf(const Node& node) {
  const auto inputs = node.inputs();
  if (inputs.empty() || inputs.size() > kMostInputsOfStep ||
      std::ranges::count(inputs, nullptr) > 0 || !node.output(0))
    return {};
  if (IsSoftmax(node)) return {{Kind::kSoftmax, &node, inputs[0]}};
  if (OnlyMoves(node)) return {{Kind::kMove, &node, inputs[0]}};
  if (const auto cast = ViewCast(node)) {
    if (!IsFloat(cast->to) || !IsFloat(cast->input->type().element_type()))
      return {};
    return {{Kind::kCast, &node, cast->input}};
  }
  if (const auto scale = ViewScale(node))
    return {{Kind::kScale, &node, scale->input, nullptr, scale->scale}};
  if (const auto sum = ViewArithmetic(node)) {
    if (sum->op == ops::kSub)
      return {{Kind::kSubtract, &node, sum->lhs, sum->rhs}};
    if (sum->op != ops::kAdd) return {};
    return {{Kind::kAdd, &node, sum->lhs, sum->rhs},
            {Kind::kAdd, &node, sum->rhs, sum->lhs}};
  }
  if (Applies(node, ops::kWhere) && inputs.size() == 3)
    return StepsOfWhere(node);
  if (Applies(node, ops::kMax) && inputs.size() == 2) {
    for (const size_t i : {0, 1}) {
      if (const auto floor = ViewScalar(*inputs[1 - i]))
        return {{Kind::kFloor, &node, inputs[i], nullptr, floor->number}};
    }
  }
  return {};
}

// Whether `node` leads by steps alone to a Softmax.
bool LeadsToSoftmax(const Node* node) {
  for (size_t i = 0; node && i < kLongestPath; ++i) {
    if (IsSoftmax(*node)) return true;
    if (StepsOf(*node).empty() || !node->output(0)->has_one_use()) break;
    node = node->output(0)->uses().begin()->user();
  }
  return false;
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

Path FindPath(Value& weights) {
  Path path{};
  bool are_weights = true;
  for (const Value* value = &weights;; value = path.steps.back().input) {
    const Node* node = ProducerIn(weights.graph(), *value);
    if (!node || path.steps.size() == kLongestPath)
      Refuse("needs scores that come from a product in the same graph");
    if (!are_weights && IsProduct(*node)) {
      path.first_product = node;
      break;
    }
    std::vector<Step> steps = StepsOf(*node);
    std::erase_if(steps, [&](const Step& step) {
      const bool is_for_weights =
          step.kind == Kind::kSoftmax || step.kind == Kind::kGuard;
      if (step.kind == Kind::kMove || step.kind == Kind::kCast) return false;
      return is_for_weights != are_weights || !FollowsProduct(*step.input);
    });
    Require(!steps.empty(), "cannot absorb the ", node->op().name(),
            " between the two products");
    // A bias may come from a product too, but has no more axes than the scores.
    const bool first_fits =
        HaveSameShape(steps.front().input->type(), node->output(0)->type()) ||
        !HaveSameShape(steps.back().input->type(), node->output(0)->type());
    path.steps.push_back(first_fits ? steps.front() : steps.back());
    are_weights &= path.steps.back().kind != Kind::kSoftmax;
  }
  std::ranges::reverse(path.steps);
  for (Step& step : path.steps) SkipBroadcast(step, path);
  RequireNoOtherReader(path, weights);
  return path;
}

bool FollowsProduct(const Value& value) {
  return FindUpstream(value, IsProduct) != nullptr;
}

bool FollowsSoftmax(const Value& value) {
  return FindUpstream(value, IsSoftmax) != nullptr;
}

}  // namespace graphir::attention
