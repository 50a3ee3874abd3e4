// What was read, or why it is not the cell.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_MISS_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_MISS_H_

#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "graphir/ir/node.h"
#include "graphir/pass/report.h"

namespace graphir::recurrence {

inline NearMiss Miss(const Value& at, std::string expected, std::string found) {
  return {"", Describe(at), at.producer() ? at.producer()->name() : "",
          std::move(expected), std::move(found)};
}

// What `value` is, for the `found` of a miss.
inline std::string KindOf(const Value& value) {
  const Node* node = value.producer();
  if (!node)
    return value.kind() == Value::Kind::kInput ? "an input" : "a constant";
  const auto* fused =
      node->attributes().Get<std::string>("fused_activation_function");
  return node->op().ToString() + (fused ? " with " + *fused : "");
}

// The outcome of a step that has no result of its own.
using MaybeMiss = std::optional<NearMiss>;

template <typename T>
class OrMiss {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  OrMiss(T result) : outcome_(std::move(result)) {}
  OrMiss(NearMiss miss) : outcome_(std::move(miss)) {}
  // NOLINTEND(google-explicit-constructor)

  explicit operator bool() const { return outcome_.index() == 0; }
  T& operator*() { return std::get<T>(outcome_); }
  T* operator->() { return &**this; }
  T value_or(T other) && { return *this ? std::move(**this) : other; }
  const NearMiss& miss() const { return std::get<NearMiss>(outcome_); }

 private:
  std::variant<T, NearMiss> outcome_;
};

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_MISS_H_
