#include "passes/common/values.h"

#include <algorithm>

#include "graphir/ops/layout_views.h"

namespace graphir {

bool ReadsComputedIntegers(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input && IsInteger(input->type().element_type()) &&
           !ViewKnown(*input);
  });
}

void ForEachValue(const Graph& graph,
                  const std::function<void(Value&)>& visit) {
  for (Value* input : graph.inputs()) visit(*input);
  for (Value& constant : graph.constants()) visit(constant);
  for (const Node& node : graph.nodes()) {
    for (Value* output : node.outputs()) {
      if (output) visit(*output);
    }
  }
}

}  // namespace graphir
