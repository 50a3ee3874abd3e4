// Writes the operator for a node.

#ifndef GRAPHIR_LIB_CIRCLE_OPERATOR_WRITER_H_
#define GRAPHIR_LIB_CIRCLE_OPERATOR_WRITER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/circle/model_tables.h"

namespace graphir::circle {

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

#endif  // GRAPHIR_LIB_CIRCLE_OPERATOR_WRITER_H_
