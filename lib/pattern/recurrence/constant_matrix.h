// A strided view of weights. Slicing and transposing copy nothing, so a
// thousand steps that share their weights are compared without reading any
// data.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_CONSTANT_MATRIX_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_CONSTANT_MATRIX_H_

#include <cstdint>
#include <optional>

#include "lib/pattern/recurrence/rows.h"

namespace graphir::recurrence {

struct Strided;

class ConstantMatrix {
 public:
  // A float constant, also through slices, transposes, Expand and axes of
  // size 1. Its last axis gives the columns, and at most one other may be
  // longer than 1.
  static std::optional<ConstantMatrix> Read(Value* value,
                                            const IndexScope& scope);
  // From a constant of rank 3, the matrix at `page`. That need be static only
  // if the pages differ.
  static std::optional<ConstantMatrix> ReadPage(Value* value, Dim page,
                                                const IndexScope& scope);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  double At(int64_t row, int64_t column) const {
    return data_.DoubleAt(first_ + row * row_stride_ + column * column_stride_);
  }
  // The address of the underlying tensor's data.
  const void* storage() const { return data_.bytes().data(); }

  ConstantMatrix Transposed() const;
  ConstantMatrix Rows(int64_t first, int64_t count) const;
  ConstantMatrix Columns(int64_t first, int64_t count) const {
    return Transposed().Rows(first, count).Transposed();
  }

  // Whether it has more elements than the tensor that it is read from.
  bool IsBroadcast() const { return rows_ > data_.num_elements() / columns_; }
  bool HasEqualRows() const;
  // The number that all elements are, if there is one.
  std::optional<double> Splat() const;
  // Whether both are the same part of the same storage. Reads no element.
  bool Aliases(const ConstantMatrix& other) const;

 private:
  explicit ConstantMatrix(Tensor data);
  static std::optional<ConstantMatrix> From(Strided strided);

  Tensor data_;
  int64_t first_ = 0;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t row_stride_ = 0;
  int64_t column_stride_ = 0;
};

// The number that all elements of a constant matrix or scalar are.
std::optional<double> ReadSplat(Value* value, const IndexScope& scope);
// The same for a tensor that is filled to a size known only in a run.
std::optional<double> ReadFill(Value* value, const IndexScope& scope);

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_CONSTANT_MATRIX_H_
