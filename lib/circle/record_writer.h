// Writes the tensor for a value, and the operator for a node.
// subgraph_exporter.h gives them their indices.

#ifndef GRAPHIR_LIB_CIRCLE_RECORD_WRITER_H_
#define GRAPHIR_LIB_CIRCLE_RECORD_WRITER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/circle/model_tables.h"

namespace graphir::circle {

// What is declared, or else what was inferred.
const Type& StatedType(const Value& value);

absl::StatusOr<TableOffset> WriteTensor(const Value& value,
                                        std::string_view name, Output& output,
                                        ModelTables& tables);

// The indices of the tensors for a node's inputs and outputs.
struct Operands {
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

// Fails unless the format has the node's operator.
absl::StatusOr<const Choice*> BuiltinOf(const Node& node, const Output& output);

absl::StatusOr<TableOffset> WriteOperator(const Node& node, Operands operands,
                                          Output& output, ModelTables& tables);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_RECORD_WRITER_H_
