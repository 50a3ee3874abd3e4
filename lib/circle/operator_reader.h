// Reads what an operator is, apart from its operands.

#ifndef GRAPHIR_LIB_CIRCLE_OPERATOR_READER_H_
#define GRAPHIR_LIB_CIRCLE_OPERATOR_READER_H_

#include "absl/status/statusor.h"
#include "lib/circle/model_reader.h"

namespace graphir::circle {

struct OperatorRecord {
  Op op;
  Attributes attributes = {};
  Notes notes = {};
};

absl::StatusOr<OperatorRecord> ReadOperator(ModelReader& reader,
                                            const fb::Operator& source);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_OPERATOR_READER_H_
