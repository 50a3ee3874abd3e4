// Typed access to tensors, for kernels.
//
//   WithFloat(x, [&]<typename T>(T) {
//     const Input<T> in(x);
//     Output<T> out(x.dims());
//     for (int64_t i = 0; i < in.size(); ++i) out[i] = in[i] / 2;
//     args.Return(out.Finish(x.element_type()));
//   });
//
// Kernels compute in four types: float, double, int64_t and uint64_t. The
// others are widened on the way in, and rounded or wrapped on the way out.

#ifndef GRAPHIR_LIB_EVAL_CPU_ARRAY_H_
#define GRAPHIR_LIB_EVAL_CPU_ARRAY_H_

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "lib/eval/cpu/args.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::cpu {

// As Cast does, among floats, integers and bool: floats round to nearest, and
// lose their fraction on the way to an integer; integers wrap.
Tensor Convert(const Tensor& tensor, ElementType element);

// Memory for a tensor's elements, not yet written.
class Block {
 public:
  Block(ElementType element, Ints dims);

  const Ints& dims() const { return dims_; }
  int64_t size() const { return size_; }  // In elements.
  char* bytes() const { return bytes_.get(); }
  Tensor Finish() const;

 private:
  ElementType element_;
  Ints dims_;
  int64_t size_;
  size_t num_bytes_;
  std::shared_ptr<char> bytes_;
};

// The tensor itself if its elements are aligned, otherwise a copy.
Tensor Aligned(const Tensor& tensor);

template <typename T>
constexpr ElementType kElementOf =
    std::is_same_v<T, float>      ? ElementType::kF32
    : std::is_same_v<T, double>   ? ElementType::kF64
    : std::is_same_v<T, int64_t>  ? ElementType::kI64
    : std::is_same_v<T, uint64_t> ? ElementType::kU64
    : std::is_same_v<T, bool>     ? ElementType::kBool
                                  : ElementType::kUnknown;

// The elements of any numeric tensor as T. It copies only if it must.
template <typename T>
class Input {
  static_assert(kElementOf<T> != ElementType::kUnknown &&
                !std::is_same_v<T, bool>);

 public:
  explicit Input(const Tensor& tensor)
      : tensor_(Aligned(Convert(tensor, kElementOf<T>))),
        data_(reinterpret_cast<const T*>(tensor_.bytes().data())),
        size_(tensor.num_elements()) {}

  const T* data() const { return data_; }
  int64_t size() const { return size_; }
  T operator[](int64_t index) const { return data_[index]; }

 private:
  Tensor tensor_;
  const T* data_;
  int64_t size_;
};

// A result in the making. Its elements start unwritten.
template <typename T>
class Output {
  static_assert(kElementOf<T> != ElementType::kUnknown);

 public:
  explicit Output(Ints dims) : block_(kElementOf<T>, std::move(dims)) {}

  T* data() const { return reinterpret_cast<T*>(block_.bytes()); }
  int64_t size() const { return block_.size(); }
  T& operator[](int64_t index) const { return data()[index]; }
  Tensor Finish(ElementType element = kElementOf<T>) const {
    return Convert(block_.Finish(), element);
  }

 private:
  Block block_;
};

// Any other type is not supported.
void RequireFloat(const Tensor& tensor);

// Calls `visit` with a zero of the type that `like` is computed in.
template <typename Visit>
auto WithFloat(const Tensor& like, Visit visit) {
  RequireFloat(like);
  return like.element_type() == ElementType::kF64 ? visit(0.0) : visit(0.0F);
}

// The same for integers and bool.
template <typename Visit>
auto WithInteger(const Tensor& like, Visit visit) {
  if (!like.is_numeric() || IsFloat(like.element_type()))
    Unsupported("type ", ToString(like.element_type()));
  return like.element_type() == ElementType::kU64 ? visit(uint64_t{0})
                                                  : visit(int64_t{0});
}

template <typename Visit>
auto WithNumber(const Tensor& like, Visit visit) {
  return IsFloat(like.element_type()) ? WithFloat(like, visit)
                                      : WithInteger(like, visit);
}

// Sums and products of signed integers wrap, as they do in runtimes, if they
// are computed in this type.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

void RequireSameType(const Tensor& a, const Tensor& b);

}  // namespace graphir::cpu
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_CPU_ARRAY_H_
