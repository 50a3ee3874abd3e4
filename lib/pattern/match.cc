#include "graphir/pattern/match.h"

#include <algorithm>
#include <functional>

#include "lib/support/errors.h"

namespace graphir {

const MatchResult::Bound* MatchResult::Find(std::string_view name) const {
  // Names are so short that a loop is quicker than a call of memcmp.
  const auto is_wanted = [&](std::string_view other) {
    return std::ranges::equal(name, other, std::equal_to<char>());
  };
  const auto it = std::ranges::find_if(bindings_, is_wanted, &Binding::name);
  if (it != bindings_.end()) return &it->bound;
  if (std::ranges::none_of(names_, is_wanted)) {
    misuse_.Update(UnknownName("name", name, names_));
  }
  return nullptr;
}

Value* MatchResult::value(std::string_view name) const {
  const auto* value = std::get_if<Value*>(Find(name));
  return value ? *value : nullptr;
}

std::span<Value* const> MatchResult::values(std::string_view name) const {
  const auto* values = std::get_if<std::span<Value* const>>(Find(name));
  return values ? *values : std::span<Value* const>();
}

std::optional<double> MatchResult::scalar(std::string_view name) const {
  const auto* number = std::get_if<double>(Find(name));
  return number ? std::optional(*number) : std::nullopt;
}

const Attribute* MatchResult::attribute(std::string_view name) const {
  const auto* attribute = std::get_if<std::optional<Attribute>>(Find(name));
  return attribute && *attribute ? &**attribute : nullptr;
}

Node* MatchResult::node(std::string_view name) const {
  const auto* rest = std::get_if<Rest>(Find(name));
  return rest ? rest->node : nullptr;
}

const Attributes* MatchResult::other_attributes(std::string_view name) const {
  const auto* rest = std::get_if<Rest>(Find(name));
  return rest ? &rest->attributes : nullptr;
}

}  // namespace graphir
