#include "passes/cleanup/simplify/steps.h"

#include <algorithm>
#include <optional>

#include "graphir/ir/module.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/common/builtins.h"

namespace graphir::simplify {

const Node* SoleProducer(const Value* value, const Node& user) {
  return value && value->has_one_use() && !value->is_pinned() &&
                 &value->graph() == &user.graph()
             ? value->producer()
             : nullptr;
}

Op KindOf(const Node& node) {
  if (!builtins::IsBuiltin(node)) return node.op();
  if (KeepsOrder(node)) return ops::kReshape;
  if (ViewTranspose(node)) return ops::kTranspose;
  if (ViewSlice(node)) return ops::kSlice;
  return StandardOp(node);
}

bool KeepsOrder(const Node& node) {
  if (IsReshape(node)) return true;
  return builtins::IsBuiltin(node) &&
         (ViewStack(node) || Applies(node, builtins::Named("UNPACK"))) &&
         node.inputs().size() == 1 && node.outputs().size() == 1 &&
         node.input(0) && node.output(0) &&
         node.input(0)->notes().format_fields ==
             node.output(0)->notes().format_fields;
}

// The signatures of a model each have their own constants, in the same buffers.
bool MayReplaceWeights(const Value& weights, int64_t max_growth) {
  const Module& module = weights.graph().module();
  const bool is_shared =
      !weights.has_one_use() ||
      (circle::IsCircle(module) && module.entry_graphs().size() > 1);
  return !is_shared ||
         BytesOf(weights.type()) <= static_cast<double>(max_growth);
}

bool IsSingleConstant(const Value& value) {
  const std::optional<Tensor> data = ViewConstant(value);
  return data && data->num_elements() == 1;
}

bool IsShapeOfInput(const Node& node) {
  const Value* input = node.input(0);
  return node.op() == ops::kShape && input &&
         input->kind() == Value::Kind::kInput &&
         &input->graph() == &node.graph();
}

bool IsReturned(const Value& value) {
  return std::ranges::any_of(value.uses(),
                             [](const Use& use) { return !use.user(); });
}

bool MayBeReturned(const Value& value) {
  constexpr int kMostUsesRead = 256;
  int count = 0;
  for (const Use& use : value.uses()) {
    if (!use.user() || ++count > kMostUsesRead) return true;
  }
  return false;
}

bool HasOrdinaryOutputs(const Node& node) {
  return std::ranges::all_of(node.outputs(), [](const Value* output) {
    return !output || (!output->is_pinned() && IsPlain(*output));
  });
}

void Substitute(Node& node, std::span<Value* const> values,
                PassContext& context) {
  for (Value* output : node.outputs()) {
    if (output) output->ReplaceAllUsesWith(*values[output->index()]);
  }
  context.effects().EraseDead(context.module(), {node.id()});
}

void Substitute(Node& node, std::span<const Tensor> data, PassContext& context,
                const std::function<void(const Value&, const Value&)>& notify) {
  for (Value* output : node.outputs()) {
    if (!output || output->is_dead()) continue;
    Value& constant =
        node.graph().AddConstant(data[output->index()], output->name());
    constant.set_notes(output->notes());
    if (notify) notify(*output, constant);
    output->ReplaceAllUsesWith(constant);
  }
  context.effects().EraseDead(context.module(), {node.id()});
}

// Runtimes want shapes and axes in the model file itself.
Tensor StoredLike(const Tensor& derived, const Tensor& source) {
  constexpr size_t kLeastWeightBytes = 1024;
  return derived.WithNotes(
      derived.bytes().size() < kLeastWeightBytes ? Notes() : source.notes());
}

}  // namespace graphir::simplify
