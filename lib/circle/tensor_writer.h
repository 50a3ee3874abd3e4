// Writes the tensor for a value.

#ifndef GRAPHIR_LIB_CIRCLE_TENSOR_WRITER_H_
#define GRAPHIR_LIB_CIRCLE_TENSOR_WRITER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "lib/circle/model_tables.h"

namespace graphir::circle {

// What is declared, or else what was inferred.
const Type& StatedType(const Value& value);

absl::StatusOr<TableOffset> WriteTensor(const Value& value,
                                        std::string_view name, Output& output,
                                        ModelTables& tables);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_TENSOR_WRITER_H_
