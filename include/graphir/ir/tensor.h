// Constant data.
//
//   Tensor half = Tensor::Scalar(ElementType::kF16, 0.5);
//   Tensor axes = Tensor::Int64s({0, 2});
//   axes.IntAt(1);  // 2

#ifndef GRAPHIR_IR_TENSOR_H_
#define GRAPHIR_IR_TENSOR_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/buffer.h"
#include "graphir/ir/element_type.h"
#include "graphir/ir/notes.h"
#include "graphir/ir/type.h"

#pragma GCC visibility push(default)
namespace graphir {

// An immutable, shared array; copies are cheap and safe to read from several
// threads. Elements are row-major and little-endian. Those narrower than a byte
// are packed from the low bits up.
//
// A tensor keeps its data, and a mapped file, alive without any module. A
// reference or view from an accessor lasts as long as the tensor or a copy.
class Tensor {
 public:
  // Shares `data` without reading it. Fails unless its size fits `dims`.
  static absl::StatusOr<Tensor> FromBytes(ElementType element,
                                          std::vector<int64_t> dims,
                                          Buffer data);
  static absl::StatusOr<Tensor> FromStrings(std::vector<int64_t> dims,
                                            std::vector<std::string> strings);

  // These convert each number to `element`, which must be a float, an integer
  // or bool. There must be as many numbers as `dims` asks for. Into an integer
  // type, a double is truncated and clamped, NaN gives 0, and an integer wraps.
  static Tensor FromDoubles(ElementType element, std::vector<int64_t> dims,
                            std::span<const double> numbers);
  static Tensor FromInts(ElementType element, std::vector<int64_t> dims,
                         std::span<const int64_t> numbers);
  // Of rank 0.
  static Tensor Scalar(ElementType element, double number);
  static Tensor Scalar(ElementType element, std::integral auto number) {
    const auto exact = static_cast<int64_t>(number);
    return FromInts(element, {}, {&exact, 1});
  }
  // Of rank 1: axes, sizes and the like.
  static Tensor Int64s(const std::vector<int64_t>& numbers);

  const Type& type() const;
  ElementType element_type() const;
  const std::vector<int64_t>& dims() const;
  size_t rank() const { return dims().size(); }
  int64_t num_elements() const;

  // Possibly unaligned. Empty for strings.
  const Buffer& buffer() const;
  std::string_view bytes() const { return buffer().bytes(); }
  const std::vector<std::string>& strings() const;

  // Whether the elements are floats, integers or bools.
  bool is_numeric() const;
  // Requires is_numeric().
  double DoubleAt(int64_t index) const;
  // Require integers or bools. A u64 above the range of int64_t wraps.
  int64_t IntAt(int64_t index) const;
  std::vector<int64_t> ToInts() const;
  std::vector<double> ToDoubles() const;

  // Shares the data. Requires as many elements, and that they are no strings.
  Tensor Reshaped(std::vector<int64_t> dims) const;

  const Notes& notes() const;
  Tensor WithNotes(Notes notes) const;

  // Compares types and bits, but not notes. Reads the data.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  struct Storage;
  explicit Tensor(Storage storage);

  std::shared_ptr<const Storage> storage_;
};

// The elements that are not zero, and where they lie in a tensor of `dims`.
struct SparseTensor {
  Tensor values;
  Tensor indices;
  std::vector<int64_t> dims;

  friend bool operator==(const SparseTensor&, const SparseTensor&) = default;
};

// Both fail on a negative dimension or a count that overflows.
absl::StatusOr<int64_t> CountElements(std::span<const int64_t> dims);
absl::StatusOr<int64_t> CountBytes(ElementType element,
                                   std::span<const int64_t> dims);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_TENSOR_H_
