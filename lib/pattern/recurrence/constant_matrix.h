// A strided view of weights. Slicing and transposing copy nothing, so a
// thousand steps that share their weights are compared without reading any
// data.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_CONSTANT_MATRIX_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_CONSTANT_MATRIX_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "lib/pattern/recurrence/rows.h"

namespace graphir::recurrence {

class ConstantMatrix {
 public:
  // A float constant, also through slices, transposes, Expand and axes of
  // size 1. Its last axis gives the columns, and at most one other may be
  // longer than 1. With a `page`, it is that matrix of a constant of rank 3;
  // the number need be static only if the pages differ.
  static std::optional<ConstantMatrix> Read(Value* value,
                                            const IndexScope& scope,
                                            std::optional<Dim> page = {});

  int64_t rows() const { return axes_[0].size; }
  int64_t columns() const { return axes_[1].size; }
  double At(int64_t row, int64_t column) const {
    return data_.DoubleAt(first_ + row * axes_[0].stride +
                          column * axes_[1].stride);
  }
  // The address of the underlying tensor's data.
  const void* storage() const { return data_.bytes().data(); }

  ConstantMatrix Transposed() const;
  ConstantMatrix Rows(int64_t first, int64_t count) const;
  ConstantMatrix Columns(int64_t first, int64_t count) const {
    return Transposed().Rows(first, count).Transposed();
  }

  // Whether it has more elements than the tensor that it is read from.
  bool IsBroadcast() const { return rows() > data_.num_elements() / columns(); }
  bool HasEqualRows() const;
  // Whether both are the same part of the same storage. Reads no element.
  bool Aliases(const ConstantMatrix& other) const;

 private:
  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;

    friend bool operator==(const Axis&, const Axis&) = default;
  };

  explicit ConstantMatrix(const Tensor& data);
  // These work at any rank.
  static std::optional<ConstantMatrix> Follow(Value* value,
                                              const IndexScope& scope,
                                              int hops);
  bool Move(const Value& value, const std::optional<WindowView>& window);
  bool Narrow(size_t axis, Dim begin, Dim end);
  bool HasEqualPages() const;

  Tensor data_;
  int64_t first_ = 0;
  std::vector<Axis> axes_;
};

// The number that all elements of a constant matrix or scalar are.
std::optional<double> ReadSplat(Value* value, const IndexScope& scope);
// The same for a tensor that is filled to a size known only in a run.
std::optional<double> ReadFill(Value* value, const IndexScope& scope);

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_CONSTANT_MATRIX_H_
