#include "lib/pattern/recurrence/constant_matrix.h"

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::recurrence {

// A strided view of a constant of any rank.
struct Strided {
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  Tensor data;
  int64_t first;
  std::vector<Axis> axes;
};

namespace {

using Axis = Strided::Axis;

constexpr int kMostHops = 8;

Strided Whole(const Tensor& data) {
  Strided whole{data, 0, std::vector<Axis>(data.rank())};
  int64_t stride = 1;
  for (size_t i = data.rank(); i-- > 0;) {
    whole.axes[i] = {data.dims()[i], stride};
    stride *= data.dims()[i];
  }
  return whole;
}

// Fails unless only axes of size 1 come and go.
bool Restride(Strided& strided, const Type& type) {
  std::vector<Dim> dims;
  for (const Axis& axis : strided.axes) dims.emplace_back(axis.size);
  const auto axes = Regrouped(strided.axes, dims, type.dims(), Axis{1, 0});
  if (axes) strided.axes = *axes;
  return axes && type.rank();
}

bool Expand(Strided& strided, const Type& type) {
  const std::span<const Dim> dims = type.dims();
  if (!type.rank() || dims.size() < strided.axes.size()) return false;
  strided.axes.insert(strided.axes.begin(), dims.size() - strided.axes.size(),
                      {1, 0});
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i].size() < 1 || dims[i].size() >= kIndexLimit) return false;
    if (strided.axes[i].size == 1) strided.axes[i] = {dims[i].size(), 0};
  }
  return true;
}

bool Narrow(Strided& strided, const WindowView& window) {
  if (window.axis >= strided.axes.size() || !window.begin.is_static() ||
      !window.end.is_static()) {
    return false;
  }
  Axis& axis = strided.axes[window.axis];
  const int64_t begin = window.begin.size();
  if (begin >= window.end.size() || window.end.size() > axis.size) return false;
  strided.first += begin * axis.stride;
  axis.size = window.end.size() - begin;
  return true;
}

// Whether all slices along the first axis are equal. Data is compared only if
// that axis is also the first of the stored tensor.
bool HasEqualPages(const Strided& strided) {
  const auto [count, stride] = strided.axes.front();
  if (count == 1 || stride == 0) return true;
  if (count != strided.data.dims().front() ||
      count * stride != strided.data.num_elements()) {
    return false;
  }
  const std::string_view bytes = strided.data.bytes();
  return bytes.starts_with(bytes.substr(bytes.size() / count));
}

std::optional<Strided> ReadStrided(Value* value, const IndexScope& scope,
                                   int hops) {
  value = scope.Origin(value);
  if (const std::optional<Tensor> data = ViewConstant(*value)) {
    if (!IsFloat(data->element_type()) || data->num_elements() == 0)
      return std::nullopt;
    return Whole(*data);
  }
  const Node* node = value->producer();
  if (!node || value->is_pinned() || hops == 0) return std::nullopt;
  if (const auto transpose = ViewTranspose(*node)) {
    auto strided = ReadStrided(transpose->input, scope, hops - 1);
    if (!strided || strided->axes.size() != transpose->permutation.size())
      return std::nullopt;
    strided->axes = Permuted(strided->axes, transpose->permutation);
    return strided;
  }
  if (Applies(*node, ops::kExpand) && node->input(0)) {
    auto strided = ReadStrided(node->input(0), scope, hops - 1);
    if (!strided || !Expand(*strided, value->type())) return std::nullopt;
    return strided;
  }
  const std::optional<WindowView> window = scope.Window(*value);
  if (!window && !IsReshape(*node)) return std::nullopt;
  auto strided =
      ReadStrided(window ? window->input : node->input(0), scope, hops - 1);
  if (!strided || (window && !Narrow(*strided, *window)) ||
      !Restride(*strided, value->type())) {
    return std::nullopt;
  }
  return strided;
}

}  // namespace

ConstantMatrix::ConstantMatrix(Tensor data) : data_(std::move(data)) {}

std::optional<ConstantMatrix> ConstantMatrix::Read(Value* value,
                                                   const IndexScope& scope) {
  std::optional<Strided> strided = ReadStrided(value, scope, kMostHops);
  return strided ? From(*std::move(strided)) : std::nullopt;
}

std::optional<ConstantMatrix> ConstantMatrix::ReadPage(
    Value* value, Dim page, const IndexScope& scope) {
  std::optional<Strided> strided = ReadStrided(value, scope, kMostHops);
  if (!strided || strided->axes.size() != 3) return std::nullopt;
  if (HasEqualPages(*strided)) page = 0;
  if (!Narrow(*strided, {value, 0, page, page + 1})) return std::nullopt;
  return From(*std::move(strided));
}

std::optional<ConstantMatrix> ConstantMatrix::From(Strided strided) {
  ConstantMatrix matrix(strided.data);
  matrix.first_ = strided.first;
  if (strided.axes.empty()) return matrix;
  matrix.columns_ = strided.axes.back().size;
  matrix.column_stride_ = strided.axes.back().stride;
  strided.axes.pop_back();
  for (const Axis& axis : strided.axes) {
    if (axis.size == 1) continue;
    if (matrix.rows_ != 1) return std::nullopt;
    matrix.rows_ = axis.size;
    matrix.row_stride_ = axis.stride;
  }
  return matrix;
}

ConstantMatrix ConstantMatrix::Transposed() const {
  ConstantMatrix other = *this;
  std::swap(other.rows_, other.columns_);
  std::swap(other.row_stride_, other.column_stride_);
  return other;
}

ConstantMatrix ConstantMatrix::Rows(int64_t first, int64_t count) const {
  ConstantMatrix part = *this;
  part.first_ += first * row_stride_;
  part.rows_ = count;
  return part;
}

bool ConstantMatrix::HasEqualRows() const {
  const int64_t distinct = column_stride_ == 0 ? 1 : columns_;
  for (int64_t row = 1; row < rows_ && row_stride_ != 0; ++row) {
    for (int64_t column = 0; column < distinct; ++column) {
      if (At(row, column) != At(0, column)) return false;
    }
  }
  return true;
}

std::optional<double> ConstantMatrix::Splat() const {
  if (!Rows(0, 1).Transposed().HasEqualRows() || !HasEqualRows())
    return std::nullopt;
  return At(0, 0);
}

bool ConstantMatrix::Aliases(const ConstantMatrix& other) const {
  return storage() == other.storage() &&
         data_.element_type() == other.data_.element_type() &&
         first_ == other.first_ && rows_ == other.rows_ &&
         columns_ == other.columns_ && row_stride_ == other.row_stride_ &&
         column_stride_ == other.column_stride_;
}

std::optional<double> ReadSplat(Value* value, const IndexScope& scope) {
  if (const auto scalar = ViewScalar(*scope.Origin(value)))
    return scalar->number;
  const auto matrix = ConstantMatrix::Read(value, scope);
  return matrix ? matrix->Splat() : std::nullopt;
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
