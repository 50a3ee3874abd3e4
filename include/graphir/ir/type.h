// What is known of a value before it is computed.
//
//   Type t = Type::Tensor(ElementType::kF32, {Dim::Symbol("batch"), 8});
//   t.ToString();  // "f32[batch, 8]"

#ifndef GRAPHIR_IR_TYPE_H_
#define GRAPHIR_IR_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/ir/dim.h"
#include "graphir/ir/element_type.h"

#pragma GCC visibility push(default)
namespace graphir {

// An immutable, shared description; copies are cheap. Any part may be unknown:
// the dimensions, the rank, the element type, or the kind itself.
//
// Safe to read from several threads. A reference, span or view from an accessor
// lasts as long as the type or a copy. So `value.type().dims()` dangles once
// the value gets another type: copy the Type to keep it.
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
  // Whether it is a tensor whose rank and sizes are all numbers.
  bool is_static() const;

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
  // Puts `map(dim)` for each dimension, those of an item too.
  Type MapDims(const std::function<Dim(Dim)>& map) const;
  // Of the same rank, with each size unknown.
  Type WithoutSizes() const;
  // As a file can hold it: each symbolic size but a named symbol is unknown.
  Type WithoutFormulas() const;

  // As the text form spells it.
  std::string ToString() const;

  // Compares spellings: f32[?] equals f32[?]. See HaveSameShape.
  friend bool operator==(const Type& a, const Type& b);

 private:
  struct Labels;
  struct Storage;
  explicit Type(Storage storage);
  const Storage& storage() const;
  const Labels& labels() const;

  std::shared_ptr<const Storage> storage_;  // Null if nothing is known.
};

// It is here so that the accessors that every pass calls are inlined.
struct Type::Storage {
  Kind kind = Kind::kUnknown;
  bool ranked = false;
  ElementType element = ElementType::kUnknown;  // Also a map's key.
  std::vector<Dim> dims;
  Type item;
  std::shared_ptr<const Labels> labels;
};

inline Type::Kind Type::kind() const {
  return storage_ ? storage_->kind : Kind::kUnknown;
}

inline ElementType Type::element_type() const {
  return storage_ && storage_->kind != Kind::kMap ? storage_->element
                                                  : ElementType::kUnknown;
}

inline std::optional<size_t> Type::rank() const {
  if (!storage_ || !storage_->ranked) return std::nullopt;
  return storage_->dims.size();
}

inline std::span<const Dim> Type::dims() const {
  if (!storage_) return {};
  return storage_->dims;
}

// What holds for a value that has either type.
Type CommonType(const Type& a, const Type& b);
// What holds for a value that has both types; `a` wins where they disagree.
Type RefineType(const Type& a, const Type& b);
// Whether one value could have both types.
bool AreCompatible(const Type& a, const Type& b);
// Whether two tensors have the same sizes in every run.
bool HaveSameShape(const Type& a, const Type& b);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_TYPE_H_
