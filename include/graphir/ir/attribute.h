// The compile-time arguments of an operator.
//
//   Attributes attributes = {{"axis", -1}, {"mode", "linear"}};
//   std::optional<int64_t> axis = attributes.GetOr<int64_t>("axis", 0);

#ifndef GRAPHIR_IR_ATTRIBUTE_H_
#define GRAPHIR_IR_ATTRIBUTE_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "graphir/ir/op.h"
#include "graphir/ir/tensor.h"
#include "graphir/ir/type.h"

#pragma GCC visibility push(default)
namespace graphir {

class Graph;

// In the order of Attribute::Variant. Later releases may add kinds to both, so
// a switch or a visitor needs a default.
enum class AttributeKind : uint8_t {
  kInt,
  kFloat,
  kString,
  kTensor,
  kSparseTensor,
  kType,
  kGraph,
  kInts,
  kFloats,
  kStrings,
  kTensors,
  kSparseTensors,
  kTypes,
  kGraphs,
  kFunction,
  kFunctions,
  kParameter,
};

// The name in the text form: "int", "floats". The view is of static text.
std::string_view ToString(AttributeKind kind);

// Within a function: whatever each caller gives for the parameter `name`.
struct ParameterRef {
  std::string name;
  AttributeKind kind;

  friend bool operator==(const ParameterRef&, const ParameterRef&) = default;
};

// Names a function of the module, such as the body of a Circle WHILE. Unlike a
// region, that captures nothing and may be shared.
struct FunctionRef {
  Op op;

  friend bool operator==(const FunctionRef&, const FunctionRef&) = default;
};

// A copyable value. What its accessors return points into it, and lasts until
// it is assigned to or destroyed.
class Attribute {
 public:
  // A Graph* borrows a region of the node that has the attribute; see
  // Node::AddRegion. A copy borrows the same region: to copy that, use Cloner.
  using Variant = std::variant<
      int64_t, float, std::string, Tensor, SparseTensor, Type, Graph*,
      std::vector<int64_t>, std::vector<float>, std::vector<std::string>,
      std::vector<Tensor>, std::vector<SparseTensor>, std::vector<Type>,
      std::vector<Graph*>, FunctionRef, std::vector<FunctionRef>, ParameterRef>;

  // NOLINTBEGIN(google-explicit-constructor)
  Attribute(std::integral auto number) : value_(static_cast<int64_t>(number)) {}
  Attribute(std::floating_point auto number)
      : value_(static_cast<float>(number)) {}
  Attribute(ElementType type) : value_(static_cast<int64_t>(type)) {}
  Attribute(const char* text) : value_(std::string(text)) {}
  template <typename T>
    requires(!std::is_arithmetic_v<T> && !std::same_as<T, Attribute> &&
             std::convertible_to<T, Variant>)
  Attribute(T value) : value_(std::move(value)) {}
  // NOLINTEND(google-explicit-constructor)

  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept;
  ~Attribute();

  AttributeKind kind() const {
    return static_cast<AttributeKind>(value_.index());
  }
  // Null if it holds something else.
  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&value_);
  }
  const Variant& variant() const { return value_; }
  // The one or several functions that it refers to; empty for other kinds.
  std::span<const FunctionRef> functions() const;

  // Graphs are compared by address.
  friend bool operator==(const Attribute& a, const Attribute& b);

 private:
  Variant value_;
};

struct NamedAttribute {
  std::string name;
  Attribute value;
  std::string doc = {};
};

// Keeps the order given. Look-up is linear, and a change invalidates pointers
// into the list.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<NamedAttribute> entries)
      : entries_(entries) {}
  explicit Attributes(std::vector<NamedAttribute> entries)
      : entries_(std::move(entries)) {}

  // Null if absent.
  const Attribute* Find(std::string_view name) const;

  // Null if absent or not a T.
  template <typename T>
  const T* Get(std::string_view name) const {
    const Attribute* attribute = Find(name);
    return attribute ? attribute->get_if<T>() : nullptr;
  }

  // `fallback` if absent, but nothing if present and not a T: a ParameterRef
  // must never be mistaken for the default.
  template <typename T>
  std::optional<T> GetOr(std::string_view name, T fallback) const {
    const Attribute* attribute = Find(name);
    if (!attribute) return fallback;
    if (const T* value = attribute->get_if<T>()) return *value;
    return std::nullopt;
  }

  // Neither destroys a region that the old value named.
  void Set(std::string_view name, Attribute value);
  void Erase(std::string_view name);

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  // Whether one names a parameter of the enclosing function.
  bool HasParameter() const;
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

 private:
  std::vector<NamedAttribute> entries_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_ATTRIBUTE_H_
