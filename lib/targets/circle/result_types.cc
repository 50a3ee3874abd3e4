#include "lib/targets/circle/result_types.h"

#include <optional>
#include <string>
#include <vector>

#include "graphir/eval/evaluator.h"
#include "graphir/eval/inputs.h"
#include "graphir/ir/clone.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::circle {
namespace {

// Runs it on made-up operands. A size that differs between runs is dynamic.
std::vector<Type> ByRunning(const Node& node) {
  const Module& whole = node.graph().module();
  Module module;
  module.opsets() = whole.opsets();
  module.limits() = whole.limits();
  Graph& graph = module.main();
  Cloner cloner;
  for (const Value* input : node.inputs()) {
    if (!input) continue;
    if (!IsPlain(*input)) return {};
    const std::optional<Tensor> data = ViewKnown(*input);
    cloner.Map(*input, data ? graph.AddConstant(*data)
                            : graph.AddInput(std::to_string(input->id()),
                                             input->type()));
  }
  for (Value* output : cloner.Clone(node, Builder(graph)).outputs()) {
    if (!output) return {};
    graph.AddOutput(*output).set_name(std::to_string(output->index()));
  }
  InferTypes(module);
  std::vector<Type> types;
  for (const NamedData& inputs : GenerateInputs(module, {.trials = 3})
                                     .value_or(std::vector<NamedData>())) {
    const absl::StatusOr<NamedData> results =
        Evaluate(module, inputs, {.use_check_limits = true});
    if (!results.ok()) return {};
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      const Tensor* result = results->at(std::to_string(i)).tensor();
      if (!result) return {};
      if (i == types.size()) types.push_back(result->type());
      types[i] = CommonType(types[i], result->type());
    }
  }
  return types;
}

}  // namespace

void DeclareResultTypes(Node& node) {
  // A rule keeps the symbols of dynamic sizes, and costs nothing.
  std::vector<Type> types;
  for (const Value* output : node.outputs()) {
    if (output && output->type().rank()) types.push_back(output->type());
  }
  if (types.size() < node.outputs().size()) types = ByRunning(node);
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].rank()) node.output(i)->set_declared_type(types[i]);
  }
  InferTypes(node);
}

}  // namespace graphir::circle
