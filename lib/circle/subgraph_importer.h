// Turns a subgraph's numbered tensors into values.

#ifndef GRAPHIR_LIB_CIRCLE_SUBGRAPH_IMPORTER_H_
#define GRAPHIR_LIB_CIRCLE_SUBGRAPH_IMPORTER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/graph.h"
#include "lib/circle/record_reader.h"

namespace graphir::circle {

struct ImportedSubgraph {
  // The first value of each tensor; null for one that nothing mentions.
  std::vector<Value*> values;
  // Whether its operators were not in an order that they can run in.
  bool was_out_of_order = false;
};

// `graph` must be empty.
absl::StatusOr<ImportedSubgraph> ImportSubgraph(ModelReader& reader,
                                                const fb::SubGraph& source,
                                                EmptyShapes empty_shapes,
                                                Graph& graph);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_SUBGRAPH_IMPORTER_H_
