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

std::vector<int64_t> UnitAxes(std::span<const Dim> dims) {
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] == 1) axes.push_back(axis);
  }
  return axes;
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
