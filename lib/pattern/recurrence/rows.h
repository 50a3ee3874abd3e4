// The tensors of a cell, seen as matrices: a row for each sample of the batch,
// a column for each feature. [B, H], [1, B, H] and [B, 1, H] are the same.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_ROWS_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "graphir/ops/index_view.h"
#include "graphir/ops/standard.h"

namespace graphir::recurrence {

using experimental::IndexScope;
using experimental::kIndexLimit;
using experimental::WindowView;

struct MatrixShape {
  Dim rows;
  int64_t columns;
};
// Requires a static last axis, and all others but one to be 1. Broadcasting
// among such tensors can then only repeat a row. For a step of a sequence, the
// axis of time is left `without`.
std::optional<MatrixShape> AsMatrix(const Value& value,
                                    std::optional<size_t> without = {});
bool HasColumns(const Value& value, int64_t columns);

// The earliest value that is the same matrix.
Value* MatrixOrigin(Value* value, const IndexScope& scope);

// The matrix at `index` along `axis` of a sequence.
struct TimeStep {
  Value* sequence;
  size_t axis;
  Dim index;

  friend bool operator==(const TimeStep&, const TimeStep&) = default;
};
std::optional<TimeStep> ReadTimeStep(Value* matrix, const IndexScope& scope);

// `value` is the columns of `input` from `first` on.
struct Columns {
  Value* input;
  int64_t first;

  friend bool operator==(const Columns&, const Columns&) = default;
};
std::optional<Columns> ReadColumns(const Value& value, const IndexScope& scope);

// `op` of the columns of `input` from `first` on. Exporters apply it before or
// after they split the gates.
std::optional<Columns> ReadActivation(Op op, Value* value,
                                      const IndexScope& scope);
inline std::optional<Columns> ReadGate(Value* value, const IndexScope& scope) {
  return ReadActivation(ops::kSigmoid, value, scope);
}

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_ROWS_H_
