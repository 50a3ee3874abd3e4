#include "lib/eval/tolerances.h"

#include <algorithm>

#include "graphir/ir/walk.h"

namespace graphir {
namespace {

// A right rewrite differs, in float64, by the rounding of its constants. For
// float32 that is dominated by exporters' five-digit constants, which move GELU
// by 3e-5; its erf and tanh forms are 4.7e-4 apart.
constexpr double kLeastTolerance = 5e-5;

double CoarsestInput(const Node& node) {
  double epsilon = 0;
  for (const Value* input : node.inputs()) {
    if (input && IsFloat(input->type().element_type()))
      epsilon = std::max(epsilon, Epsilon(input->type().element_type()));
  }
  return epsilon;
}

double CoarsestWithin(Graph& graph) {
  double epsilon = 0;
  ForEachNode(graph, [&](const Node& node) {
    epsilon = std::max(epsilon, CoarsestInput(node));
  });
  return epsilon;
}

}  // namespace

Tolerances::Tolerances(const Module& module) {
  double in_functions = 0;
  for (const auto& function : module.functions())
    in_functions = std::max(in_functions, CoarsestWithin(function->body()));
  for (const auto& graph : module.entry_graphs()) {
    for (const Node& node : graph->nodes()) {
      double tolerance = CoarsestInput(node);
      const auto raise = [&](double to) {
        tolerance = std::max(tolerance, to);
      };
      ForEachOperand(node, [&](const Value& operand) { raise(Of(operand)); });
      for (const auto& region : node.regions()) raise(CoarsestWithin(*region));
      ForEachCallee(node, [&](const Function&) { raise(in_functions); });
      if (!node.regions().empty()) raise(in_functions);
      for (const Value* output : node.outputs()) {
        if (output && tolerance > kLeastTolerance)
          above_least_[output] = tolerance;
      }
    }
  }
}

double Tolerances::Of(const Value& value) const {
  const auto it = above_least_.find(&value);
  return it == above_least_.end() ? kLeastTolerance : it->second;
}

}  // namespace graphir
