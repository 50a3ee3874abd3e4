#include "graphir/ops/effects.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/dialect.h"

namespace graphir {
namespace {

bool MayTrain(const Node& dropout) {
  if (dropout.graph().opset() < 7) {
    return dropout.attributes().GetOr<int64_t>("is_test", 0) != 1;
  }
  if (!dropout.input(2)) return false;
  const std::optional<ScalarView> training = ViewScalar(*dropout.input(2));
  return !training || training->number != 0;
}

bool IsVariable(const Value* value) {
  const Dialect* dialect =
      value && value->is_pinned() ? Dialect::Of(*value) : nullptr;
  return dialect && dialect->IsVariable(*value);
}

}  // namespace

EffectAnalysis::EffectAnalysis(const Module& module) {
  const auto order = CalleesFirst(module);
  if (!order.ok()) return;
  for (const Function* function : *order) {
    Effect effect = Effect::kNone;
    for (const auto& graph : function->graphs()) {
      effect = std::max(effect, EffectOf(*graph));
    }
    functions_.emplace(function->op(), effect);
  }
}

Effect EffectAnalysis::EffectOf(const Graph& graph) const {
  Effect effect = Effect::kNone;
  for (const Node& node : graph.nodes()) {
    effect = std::max(effect, EffectOf(node));
  }
  return effect;
}

Effect EffectAnalysis::EffectOf(const Node& node) const {
  if (std::ranges::any_of(node.inputs(), IsVariable) ||
      std::ranges::any_of(node.outputs(), IsVariable))
    return Effect::kUnknown;
  Effect effect = Effect::kUnknown;
  if (const OpInfo* info = FindOpInfo(node)) {
    const bool drops = node.op() == ops::kDropout && MayTrain(node);
    effect = drops ? Effect::kRandom : info->effect;
  } else if (functions_.contains(node.op())) {
    effect = Effect::kNone;
  }
  ForEachCallee(node, [&](const Function& callee) {
    const auto it = functions_.find(callee.op());
    effect = std::max(effect,
                      it == functions_.end() ? Effect::kUnknown : it->second);
  });
  for (const auto& region : node.regions()) {
    effect = std::max(effect, EffectOf(*region));
  }
  return effect;
}

void EffectAnalysis::EraseDead(Module& module,
                               std::vector<uint32_t> ids) const {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  std::vector<uint32_t> candidates = ids;
  std::vector<Value*> operands;
  while (!candidates.empty()) {
    Node* candidate = module.FindNode(candidates.back());
    candidates.pop_back();
    if (!candidate || !candidate->is_dead()) continue;
    if (!std::ranges::binary_search(ids, candidate->id()) &&
        !IsRemovable(*candidate))
      continue;
    operands.clear();
    ForEachOperand(*candidate, [&](Value& v) { operands.push_back(&v); });
    std::ranges::sort(operands, {}, &Value::id);
    operands.erase(std::unique(operands.begin(), operands.end()),
                   operands.end());
    candidate->Erase();

    for (Value* operand : operands) {
      if (!operand->is_dead()) continue;
      if (operand->producer()) {
        candidates.push_back(operand->producer()->id());
      } else if (operand->kind() == Value::Kind::kConstant) {
        operand->graph().EraseConstant(*operand);
      }
    }
  }
}

}  // namespace graphir
