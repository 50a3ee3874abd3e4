// Numbers a graph's values, and writes it as a subgraph.

#ifndef GRAPHIR_LIB_CIRCLE_SUBGRAPH_EXPORTER_H_
#define GRAPHIR_LIB_CIRCLE_SUBGRAPH_EXPORTER_H_

#include "absl/status/statusor.h"
#include "graphir/ir/graph.h"
#include "lib/circle/record_writer.h"

namespace graphir::circle {

struct ExportedSubgraph {
  TableOffset table;
  Operands ends;
};

absl::StatusOr<ExportedSubgraph> ExportSubgraph(const Graph& graph,
                                                Output& output,
                                                ModelTables& tables);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_SUBGRAPH_EXPORTER_H_
