#include "passes/approximate/node_model.h"

#include <algorithm>
#include <string>
#include <utility>

#include "graphir/eval/evaluator.h"
#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"

namespace graphir::approximate {

bool NodeModel::CanHold(const Node& node) {
  bool calls = false;
  ForEachCallee(node, [&](const Function&) { calls = true; });
  return !calls && node.regions().empty() &&
         std::ranges::none_of(node.attributes(), [](const auto& attribute) {
           return attribute.value.kind() == AttributeKind::kParameter;
         });
}

NodeModel::NodeModel(const PassContext& context) : backend_(context.backend()) {
  const Module& whole = context.module();
  module_.limits() = whole.limits();
  module_.opsets() = whole.opsets();
  module_.set_op_registry(whole.op_registry());
}

NodeModel::NodeModel(const Node& node, const PassContext& context)
    : NodeModel(context) {
  Cloner cloner;
  const Values operands = AddOperands(node);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]) cloner.Map(*node.input(i), *operands[i]);
  }
  const Node& copy = cloner.Clone(node, Builder(module_.main()));
  for (Value* result : copy.outputs()) {
    if (result) result->set_type(node.output(result->index())->type());
  }
  AddResults({copy.outputs().begin(), copy.outputs().end()});
}

absl::StatusOr<NodeModel> NodeModel::Written(const Node& node,
                                             const Writer& write,
                                             const PassContext& context) {
  NodeModel model(context);
  const Values operands = model.AddOperands(node);
  Emitter emit(Builder(model.module_.main()), context.target().lowerings);
  GRAPHIR_RETURN_IF_ERROR(
      Attempt([&] { model.AddResults(write(emit, node, operands)); }));
  return model;
}

// Inputs and outputs are named by their places in the node.
Values NodeModel::AddOperands(const Node& node) {
  for (const std::string& domain : {std::string(), node.op().domain()}) {
    if (const std::optional<int64_t> version = node.graph().opset(domain))
      module_.opsets().Set(domain, *version);
  }
  Graph& graph = module_.main();
  Values operands;
  for (const Value* input : node.inputs()) {
    const std::string name = std::to_string(operands.size());
    Value*& operand = operands.emplace_back();
    if (!input) continue;
    const std::optional<Tensor> data = ViewConstant(*input);
    operand = data ? &graph.AddConstant(*data) : &graph.AddInput(name);
    operand->set_type(input->type());
    operand->set_notes(input->notes());
  }
  return operands;
}

void NodeModel::AddResults(const Values& results) {
  for (Value* result : results) {
    if (result)
      module_.main().AddOutput(*result).set_name(std::to_string(num_results_));
    ++num_results_;
  }
}

absl::StatusOr<Data> NodeModel::Run(const Data& operands) const {
  NamedData inputs;
  for (const Value* input : module_.main().inputs())
    inputs[input->name()] = operands.at(std::stoul(input->name()));
  GRAPHIR_ASSIGN_OR_RETURN(NamedData outputs,
                           Evaluate(module_, inputs, {.backend = backend_}));
  for (const Value& constant : module_.main().constants())
    constant.initializer()->buffer().Evict();
  Data results(num_results_);
  for (auto& [name, datum] : outputs)
    results[std::stoul(name)] = std::move(datum);
  return results;
}

}  // namespace graphir::approximate
