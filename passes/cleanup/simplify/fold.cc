// Computes ahead of time what depends on no input.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "graphir/eval/evaluator.h"
#include "graphir/ir/clone.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/cleanup/simplify/fold_budget.h"
#include "passes/cleanup/simplify/hazards.h"
#include "passes/cleanup/simplify/steps.h"

namespace graphir::simplify {
namespace {

// Runtimes look for these to pick integer kernels.
bool UndoesQuantisation(const Node& node) {
  if (absl::StrContainsIgnoreCase(node.op().name(), "quant")) return true;
  const std::optional<CastView> cast = ViewCast(node);
  if (!cast) return false;
  const Type& from = cast->input->type();
  return BitWidth(from.element_type()) <= 8 && BitWidth(cast->to) > 8 &&
         from.element_type() != ElementType::kBool && BytesOf(from) > 1;
}

std::optional<std::vector<Tensor>> Compute(const Node& node,
                                           const OperandData& operands,
                                           PassContext& context) {
  Module module;
  module.limits() = context.module().limits();
  module.set_op_registry(context.module().op_registry());
  module.opsets() = context.module().opsets();
  const std::string& domain = node.op().domain();
  module.opsets().Set(domain, node.graph().opset(domain).value_or(1));
  Graph& graph = module.main();
  Cloner cloner;
  std::optional<Tensor> largest;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::optional<Tensor>& data = operands[i];
    if (!data) continue;
    cloner.Map(*node.input(i), graph.AddConstant(*data));
    if (!largest || data->bytes().size() > largest->bytes().size())
      largest = data;
  }
  for (Value* output : cloner.Clone(node, Builder(graph)).outputs()) {
    if (!output) return std::nullopt;
    output->set_declared_type({});
    graph.AddOutput(*output).set_name(std::to_string(output->index()));
  }
  const absl::StatusOr<NamedData> results = Evaluate(
      module, {}, {.backend = context.backend(), .use_check_limits = true});
  if (absl::IsResourceExhausted(results.status())) {
    context.NoteRefusal(
        "constant",
        absl::StrCat("cannot be folded: ", results.status().message()), node);
  }
  if (!results.ok() || !largest) return std::nullopt;
  std::vector<Tensor> data;
  for (const Value* output : node.outputs()) {
    const Tensor* result =
        results->at(std::to_string(output->index())).tensor();
    if (!result) return std::nullopt;
    data.push_back(*result);
  }
  const bool depends_on_runtime = DependsOnRuntime(node, data);
  largest->buffer().Evict();
  if (depends_on_runtime) return std::nullopt;
  for (Tensor& result : data) result = StoredLike(result, *largest);
  return data;
}

// Turns a Constant with a long `value_ints` or the like into one with a tensor.
// ViewConstant copies such a list, once for each of its users.
bool StoreListAsTensor(Node& node, const Tensor& data, PassContext& context) {
  constexpr int64_t kLongestList = 1024;
  if (data.num_elements() <= kLongestList || node.attributes().Find("value"))
    return false;
  node.attributes() = {{"value", data}};
  context.Count("fold.constant");
  return true;
}

bool LiftConstant(Node& node, PassContext& context) {
  const auto data =
      node.output(0) ? ViewConstant(*node.output(0)) : std::nullopt;
  if (!data || node.outputs().size() != 1) return false;
  // A function has no initializers, so there it would only be written back.
  if (node.graph().function()) return StoreListAsTensor(node, *data, context);
  Substitute(node, std::vector{StoredLike(*data, *data)}, context);
  context.Count("fold.constant");
  return true;
}

bool FitsTypeOf(const Tensor& data, const Value* value) {
  return AreCompatible(data.type(), value->type());
}

}  // namespace

bool FoldNode(Node& node, PassContext& context, FoldBudget& budget,
              HalfChains& chains) {
  if (node.op() == ops::kConstant) return LiftConstant(node, context);
  // Without its Identity, a constant is not copied.
  if (node.op() == ops::kIdentity) return false;
  const std::optional<OperandData> operands = chains.OperandsOf(node);
  if (!operands || !FindOpInfo(node) ||
      context.effects().EffectOf(node) != Effect::kNone ||
      node.attributes().HasParameter() || UndoesQuantisation(node) ||
      !context.MayRewrite("fold") || !budget.Spend(node))
    return false;
  std::optional<std::vector<Tensor>> data = Compute(node, *operands, context);
  if (data) data = chains.Round(node, *data);
  if (!data || !std::ranges::equal(*data, node.outputs(), FitsTypeOf))
    return false;
  context.NoteRewrite("fold", node);
  Substitute(node, *data, context, [&](const Value& result, const Value& by) {
    chains.Transfer(result, by);
  });
  return true;
}

bool FoldKnownShape(Node& node, PassContext& context) {
  if (node.outputs().size() != 1 || !node.output(0) ||
      !node.output(0)->elements() ||
      (node.op() == ops::kIdentity && ViewConstant(*node.output(0))))
    return false;
  const std::optional<Tensor> data = ViewKnown(*node.output(0));
  if (!data || !context.MayRewrite("shape.fold")) return false;
  context.NoteRewrite("shape.fold", node);
  Substitute(node, std::vector{*data}, context);
  return true;
}

bool InlineIf(Node& node, PassContext& context,
              std::vector<uint32_t>& inlined) {
  if (!Applies(node, ops::kIf) || !node.input(0) || !HasOrdinaryOutputs(node))
    return false;
  const std::optional<Tensor> condition = ViewKnown(*node.input(0));
  if (!condition || condition->element_type() != ElementType::kBool ||
      condition->num_elements() != 1)
    return false;
  Graph* branch =
      node.region(condition->IntAt(0) != 0 ? "then_branch" : "else_branch");
  if (!branch || !branch->inputs().empty() ||
      branch->outputs().size() != node.outputs().size() ||
      !context.MayRewrite("if"))
    return false;
  context.NoteRewrite("if", node);
  for (const Node& inner : branch->nodes()) inlined.push_back(inner.id());
  node.graph().Splice(*branch, &node);
  std::vector<Value*> results;
  for (const GraphOutput& output : branch->outputs())
    results.push_back(&output.value());
  Substitute(node, results, context);
  return true;
}

}  // namespace graphir::simplify
