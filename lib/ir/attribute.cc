#include "graphir/ir/attribute.h"

#include <algorithm>
#include <iterator>

namespace graphir {

std::string_view ToString(AttributeKind kind) {
  constexpr std::string_view kNames[] = {
      "int",       "float",          "string", "tensor", "sparse_tensor",
      "type",      "graph",          "ints",   "floats", "strings",
      "tensors",   "sparse_tensors", "types",  "graphs", "function",
      "functions", "parameter"};
  static_assert(std::size(kNames) == std::variant_size_v<Attribute::Variant>);
  return kNames[static_cast<size_t>(kind)];
}

// Out of line, so that users do not compile the variant's machinery.
Attribute::Attribute(const Attribute&) = default;
Attribute::Attribute(Attribute&&) noexcept = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute& Attribute::operator=(Attribute&&) noexcept = default;
Attribute::~Attribute() = default;

std::span<const FunctionRef> Attribute::functions() const {
  if (const auto* one = get_if<FunctionRef>()) return {one, 1};
  if (const auto* list = get_if<std::vector<FunctionRef>>()) return *list;
  return {};
}

// GCC does not apply the header's visibility to a friend.
[[gnu::visibility("default")]] bool operator==(const Attribute& a,
                                               const Attribute& b) {
  return a.value_ == b.value_;
}

const Attribute* Attributes::Find(std::string_view name) const {
  const auto it = std::ranges::find(entries_, name, &NamedAttribute::name);
  return it == entries_.end() ? nullptr : &it->value;
}

bool Attributes::HasParameter() const {
  return std::ranges::any_of(*this, [](const NamedAttribute& a) {
    return a.value.kind() == AttributeKind::kParameter;
  });
}

void Attributes::Set(std::string_view name, Attribute value) {
  const auto it = std::ranges::find(entries_, name, &NamedAttribute::name);
  if (it == entries_.end()) {
    entries_.push_back({std::string(name), std::move(value)});
  } else {
    it->value = std::move(value);
  }
}

void Attributes::Erase(std::string_view name) {
  const auto it = std::ranges::find(entries_, name, &NamedAttribute::name);
  if (it != entries_.end()) entries_.erase(it);
}

}  // namespace graphir
