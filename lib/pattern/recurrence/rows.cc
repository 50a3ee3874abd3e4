#include "lib/pattern/recurrence/rows.h"

#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"

namespace graphir::recurrence {
namespace {

// How many nodes that only move data are looked through.
constexpr int kMostRowHops = 8;

// matrix.reshape(rows, groups, columns)[:, group]
std::optional<Columns> ReadGroup(const Value& value, const WindowView& window,
                                 const IndexScope& scope) {
  const std::span<const Dim> dims = window.input->type().dims();
  const int64_t groups = dims[window.axis].size();
  const int64_t columns = dims.back().size();
  if (window.end != window.begin + 1 || window.begin.size() >= groups ||
      groups >= kIndexLimit || !HasColumns(value, columns)) {
    return std::nullopt;
  }
  Value* whole = scope.Origin(window.input);
  for (int hop = 0; hop < kMostRowHops; ++hop) {
    if (!whole->producer() || !IsReshape(*whole->producer())) break;
    whole = scope.Origin(whole->producer()->input(0));
    if (HasColumns(*whole, groups * columns))
      return Columns{whole, window.begin.size() * columns};
  }
  return std::nullopt;
}

}  // namespace

std::optional<MatrixShape> AsMatrix(const Value& value,
                                    std::optional<size_t> without) {
  const std::span<const Dim> whole = value.type().dims();
  if (without >= whole.size()) return std::nullopt;
  std::vector<Dim> dims(whole.begin(), whole.end());
  if (without) dims.erase(dims.begin() + static_cast<ptrdiff_t>(*without));
  if (dims.empty() || dims.back().size() < 1 ||
      dims.back().size() >= kIndexLimit) {
    return std::nullopt;
  }
  MatrixShape shape{1, dims.back().size()};
  dims.pop_back();
  for (const Dim& dim : dims) {
    if (dim == 1) continue;
    if (shape.rows != 1 || dim == 0) return std::nullopt;
    shape.rows = dim;
  }
  return shape;
}

bool HasColumns(const Value& value, int64_t columns) {
  const std::optional<MatrixShape> shape = AsMatrix(value);
  return shape && shape->columns == columns;
}

Value* MatrixOrigin(Value* value, const IndexScope& scope) {
  const std::optional<MatrixShape> shape = AsMatrix(*value);
  if (!shape) return scope.Origin(value);
  Value* origin = value;
  for (int hop = 0; hop < kMostRowHops; ++hop) {
    value = scope.Origin(value);
    if (HasColumns(*value, shape->columns)) origin = value;
    if (!value->producer() || !IsReshape(*value->producer())) break;
    value = value->producer()->input(0);
  }
  return origin;
}

std::optional<TimeStep> ReadTimeStep(Value* matrix, const IndexScope& scope) {
  const auto window = scope.Window(*scope.Unshaped(matrix));
  if (!window || window->end - window->begin != 1) return std::nullopt;
  Value* sequence = scope.Origin(window->input);
  const std::optional<MatrixShape> shape = AsMatrix(*sequence, window->axis);
  if (!shape || !HasColumns(*matrix, shape->columns)) return std::nullopt;
  return TimeStep{sequence, window->axis, window->begin};
}

std::optional<Columns> ReadColumns(const Value& value,
                                   const IndexScope& scope) {
  const std::optional<WindowView> window = scope.Window(value);
  if (!window || !window->begin.is_static() || !window->end.is_static())
    return std::nullopt;
  const std::optional<size_t> rank = window->input->type().rank();
  if (rank == window->axis + 2) return ReadGroup(value, *window, scope);
  if (rank != window->axis + 1 || rank != value.type().rank())
    return std::nullopt;
  const int64_t first = window->begin.size();
  const int64_t end = window->end.size();
  if (end > window->input->type().dims().back().size() ||
      value.type().dims().back() != end - first) {
    return std::nullopt;
  }
  return Columns{window->input, first};
}

std::optional<Columns> ReadActivation(Op op, Value* value,
                                      const IndexScope& scope) {
  int64_t first = 0;
  for (int hop = 0; hop < kMostRowHops && AsMatrix(*value); ++hop) {
    value = MatrixOrigin(value, scope);
    const Node* node = value->producer();
    if (node && StandardOp(*node) == op && Applies(*node, node->op()) &&
        node->input(0)) {
      return Columns{node->input(0), first};
    }
    const std::optional<Columns> part = ReadColumns(*value, scope);
    if (!part) break;
    value = part->input;
    first += part->first;
  }
  return std::nullopt;
}

}  // namespace graphir::recurrence
