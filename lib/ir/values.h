// Lists the values of a graph, for the exporters.

#ifndef GRAPHIR_LIB_IR_VALUES_H_
#define GRAPHIR_LIB_IR_VALUES_H_

#include <vector>

#include "graphir/ir/graph.h"

namespace graphir {

// Its inputs, constants and node results, in that order. Regions are not
// entered.
inline std::vector<const Value*> ValuesOf(const Graph& graph) {
  std::vector<const Value*> values(graph.inputs().begin(),
                                   graph.inputs().end());
  for (const Value& constant : graph.constants()) values.push_back(&constant);
  for (const Node& node : graph.nodes()) {
    for (const Value* output : node.outputs()) {
      if (output) values.push_back(output);
    }
  }
  return values;
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_IR_VALUES_H_
