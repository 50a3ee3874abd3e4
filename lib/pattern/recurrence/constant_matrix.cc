#include "lib/pattern/recurrence/constant_matrix.h"

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::recurrence {

ConstantMatrix::ConstantMatrix(const Tensor& data)
    : data_(data), axes_(data.rank()) {
  int64_t stride = 1;
  for (size_t i = data.rank(); i-- > 0; stride *= data.dims()[i])
    axes_[i] = {data.dims()[i], stride};
}

bool ConstantMatrix::Narrow(size_t axis, Dim begin, Dim end) {
  if (axis >= axes_.size() || !begin.is_static() || !end.is_static() ||
      begin.size() >= end.size() || end.size() > axes_[axis].size)
    return false;
  first_ += begin.size() * axes_[axis].stride;
  axes_[axis].size = end.size() - begin.size();
  return true;
}

// Does what the producer of `value` does to its input.
bool ConstantMatrix::Move(const Value& value,
                          const std::optional<WindowView>& window) {
  const std::span<const Dim> to = value.type().dims();
  if (!value.type().rank()) return false;
  if (const auto transpose = ViewTranspose(*value.producer())) {
    if (axes_.size() != transpose->permutation.size()) return false;
    axes_ = Permuted(axes_, transpose->permutation);
    return true;
  }
  if (Applies(*value.producer(), ops::kExpand)) {
    if (to.size() < axes_.size()) return false;
    axes_.insert(axes_.begin(), to.size() - axes_.size(), Axis());
    for (size_t i = 0; i < to.size(); ++i) {
      if (to[i].size() < 1 || to[i].size() >= kIndexLimit) return false;
      if (axes_[i].size == 1) axes_[i] = {to[i].size(), 0};
    }
    return true;
  }
  if (window && !Narrow(window->axis, window->begin, window->end)) return false;
  std::vector<Dim> from;
  for (const Axis& axis : axes_) from.emplace_back(axis.size);
  const auto axes = Regrouped(axes_, from, to, Axis());
  if (axes) axes_ = *axes;
  return axes.has_value();
}

std::optional<ConstantMatrix> ConstantMatrix::Follow(Value* value,
                                                     const IndexScope& scope,
                                                     int hops) {
  value = scope.Origin(value);
  if (const std::optional<Tensor> data = ViewConstant(*value);
      data && IsFloat(data->element_type()) && data->num_elements() > 0)
    return ConstantMatrix(*data);
  const Node* node = value->producer();
  if (!node || !node->input(0) || value->is_pinned() || hops == 0)
    return std::nullopt;
  const std::optional<WindowView> window = scope.Window(*value);
  if (!window && !IsReshape(*node) && !ViewTranspose(*node) &&
      !Applies(*node, ops::kExpand))
    return std::nullopt;
  auto matrix =
      Follow(window ? window->input : node->input(0), scope, hops - 1);
  return matrix && matrix->Move(*value, window) ? matrix : std::nullopt;
}

// Data is compared only if the first axis is also the stored tensor's first.
bool ConstantMatrix::HasEqualPages() const {
  const auto [count, stride] = axes_.front();
  const std::string_view bytes = data_.bytes();
  return count == 1 || stride == 0 ||
         (count == data_.dims().front() &&
          count * stride == data_.num_elements() &&
          bytes.starts_with(bytes.substr(bytes.size() / count)));
}

std::optional<ConstantMatrix> ConstantMatrix::Read(Value* value,
                                                   const IndexScope& scope,
                                                   std::optional<Dim> page) {
  constexpr int kMostHops = 8;
  std::optional<ConstantMatrix> matrix = Follow(value, scope, kMostHops);
  if (!matrix || (page && matrix->axes_.size() != 3)) return std::nullopt;
  if (page && matrix->HasEqualPages()) page = 0;
  if (page && !matrix->Narrow(0, *page, *page + 1)) return std::nullopt;
  std::vector<Axis>& axes = matrix->axes_;
  Axis rows;
  for (size_t i = 0; i + 1 < axes.size(); ++i) {
    if (axes[i].size != 1 && std::exchange(rows, axes[i]).size != 1)
      return std::nullopt;
  }
  axes = {rows, axes.empty() ? Axis() : axes.back()};
  return matrix;
}

ConstantMatrix ConstantMatrix::Transposed() const {
  ConstantMatrix other = *this;
  std::swap(other.axes_[0], other.axes_[1]);
  return other;
}

ConstantMatrix ConstantMatrix::Rows(int64_t first, int64_t count) const {
  ConstantMatrix part = *this;
  part.Narrow(0, first, first + count);
  return part;
}

bool ConstantMatrix::HasEqualRows() const {
  const int64_t distinct = axes_[1].stride == 0 ? 1 : columns();
  for (int64_t row = 1; row < rows() && axes_[0].stride != 0; ++row) {
    for (int64_t column = 0; column < distinct; ++column) {
      if (At(row, column) != At(0, column)) return false;
    }
  }
  return true;
}

bool ConstantMatrix::Aliases(const ConstantMatrix& other) const {
  return storage() == other.storage() &&
         data_.element_type() == other.data_.element_type() &&
         first_ == other.first_ && axes_ == other.axes_;
}

std::optional<double> ReadSplat(Value* value, const IndexScope& scope) {
  if (const auto scalar = ViewScalar(*scope.Origin(value)))
    return scalar->number;
  const auto matrix = ConstantMatrix::Read(value, scope);
  if (!matrix || !matrix->Rows(0, 1).Transposed().HasEqualRows() ||
      !matrix->HasEqualRows())
    return std::nullopt;
  return matrix->At(0, 0);
}

std::optional<double> ReadFill(Value* value, const IndexScope& scope) {
  const Node* node = scope.Origin(value)->producer();
  if (!node || !node->input(0)) return std::nullopt;
  if (Applies(*node, ops::kExpand)) return ReadSplat(node->input(0), scope);
  const std::optional<Tensor> fill = ViewFill(*scope.Origin(value));
  if (!fill || !IsFloat(fill->element_type())) return std::nullopt;
  return fill->DoubleAt(0);
}

}  // namespace graphir::recurrence
