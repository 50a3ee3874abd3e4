// What is known of a value before it is computed.
//
//   Type t = Type::Tensor(ElementType::kF32, {Dim::Symbol("batch"), 8});
//   t.ToString();  // "f32[batch, 8]"

#ifndef GRAPHIR_IR_TYPE_H_
#define GRAPHIR_IR_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/ir/element_type.h"

namespace graphir {

// One dimension: a size, a symbol, or unknown.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t size) : size_(size) {}  // NOLINT(google-explicit-constructor)
  // An empty name gives the unknown dimension.
  static Dim Symbol(std::string_view name);

  // Some exporters write -1 for an unknown size. It is kept, but not static.
  bool is_static() const { return size_ >= 0; }
  bool is_symbol() const { return symbol_ != nullptr; }
  // Whether size() was given, even as a negative number.
  bool has_size() const { return size_ != kNoSize; }

  int64_t size() const { return size_; }
  // Empty unless is_symbol(). Valid until the process ends.
  std::string_view symbol() const {
    return symbol_ ? *symbol_ : std::string_view();
  }

  std::string ToString() const;

  // Compares spellings: two unknown dimensions are equal here.
  friend bool operator==(const Dim&, const Dim&) = default;

 private:
  static constexpr int64_t kNoSize = std::numeric_limits<int64_t>::min();
  int64_t size_ = kNoSize;
  const std::string* symbol_ = nullptr;
};

// An immutable, shared description; copies are cheap. Any part may be unknown:
// the dimensions, the rank, the element type, or the kind itself.
class Type {
 public:
  enum class Kind : uint8_t {
    kUnknown,
    kTensor,
    kSparseTensor,
    kSequence,
    kOptional,
    kMap,
    kOpaque,
  };

  Type() = default;
  static Type Tensor(ElementType element, std::vector<Dim> dims);
  static Type UnrankedTensor(ElementType element);
  // `dense` gives the element type and the dimensions.
  static Type SparseTensor(const Type& dense);
  static Type Sequence(Type item);
  static Type Optional(Type item);
  static Type Map(ElementType key, Type item);
  static Type Opaque(std::string domain, std::string name);

  Kind kind() const;
  bool is_known() const { return kind() != Kind::kUnknown; }
  bool is_tensor() const { return kind() == Kind::kTensor; }

  // Of a dense or sparse tensor; kUnknown, nothing and empty for other kinds.
  ElementType element_type() const;
  std::optional<size_t> rank() const;
  // Empty for a scalar, and also where the rank is unknown.
  std::span<const Dim> dims() const;

  // What a sequence, optional or map holds; unknown for other kinds.
  const Type& item() const;
  ElementType key_type() const;
  const std::string& opaque_domain() const;
  const std::string& opaque_name() const;

  // ONNX's labels of meaning, such as "IMAGE" and "DATA_BATCH"; mostly empty.
  const std::string& denotation() const;
  std::string_view dim_denotation(size_t axis) const;
  Type WithDenotations(std::string whole,
                       std::vector<std::string> per_dim = {}) const;

  // A tensor type with this one's dimensions.
  Type WithElementType(ElementType element) const;

  // As the text form spells it.
  std::string ToString() const;

  // Compares spellings: f32[?] equals f32[?]. See HaveSameShape.
  friend bool operator==(const Type& a, const Type& b);

 private:
  struct Storage;
  explicit Type(Storage storage);
  const Storage& storage() const;

  std::shared_ptr<const Storage> storage_;
};

// What holds for a value that has either type.
Type CommonType(const Type& a, const Type& b);
// What holds for a value that has both types; `a` wins where they disagree.
Type RefineType(const Type& a, const Type& b);
// Whether one value could have both types.
bool AreCompatible(const Type& a, const Type& b);
// Whether two tensors have the same sizes in every run.
bool HaveSameShape(const Type& a, const Type& b);

}  // namespace graphir

#endif  // GRAPHIR_IR_TYPE_H_
