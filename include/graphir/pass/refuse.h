// The one way to give up on a site while emitting.
//
//   Require(alpha > 0, "needs a positive alpha");
//
// Refuse does not return, so the code after it needs no checks. It unwinds to
// the nearest Rewrite::Write, Rule::EmitWith, EmitWith or Attempt, which keeps
// the reason. A rewrite then leaves the graph as it was. Outside of those, a
// refusal is a std::exception, and ends a pipeline with an error.
//
// It throws because code that emits reads the types of what it has just
// written: a refusal that returned would need a check after every call.

#ifndef GRAPHIR_PASS_REFUSE_H_
#define GRAPHIR_PASS_REFUSE_H_

#include <cstdint>
#include <functional>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "graphir/ir/value.h"
#include "graphir/ops/axes.h"

#pragma GCC visibility push(default)
namespace graphir {

namespace internal {
struct Refused : std::runtime_error {
  using runtime_error::runtime_error;
};
inline void Append(std::string& text, std::string_view part) { text += part; }
inline void Append(std::string& text, int64_t part) {
  text += std::to_string(part);
}
}  // namespace internal

// The reason follows "1 GELU site". Its parts are strings and integers.
template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... reason) {
  std::string text;
  (graphir::internal::Append(text, reason), ...);
  throw graphir::internal::Refused(text);
}

template <typename... Parts>
void Require(bool condition, const Parts&... reason) {
  if (!condition) Refuse(reason...);
}

// For what no valid model has.
inline constexpr std::string_view kMalformed = "is malformed";
inline void RequireWellFormed(bool condition) {
  Require(condition, kMalformed);
}

// Runs `work`. A refusal comes back as InvalidArgument.
absl::Status Attempt(const std::function<void()>& work);

// The rest read what emitting needs, or refuse.

template <typename List>
auto& At(List&& list, size_t index) {
  RequireWellFormed(index < std::size(list));
  return list[index];
}

inline ElementType ElementOf(const Value* value) {
  return value->type().element_type();
}
int64_t RankOf(const Value* value);
// `axis` counted from the front.
int64_t AxisIn(int64_t axis, int64_t rank);
Dim DimOf(const Value* value, int64_t axis);
// All must be static and fit 32 bits, so that sums and small products of them
// cannot overflow.
Ints SizesOf(const Value* value);
// The same, but one size may be dynamic. It is then -1, as Reshape takes it.
Ints OpenSizesOf(const Value* value);
void Require32Bits(const Ints& numbers);
// Data that must be known ahead of a run. `what` names it in the reason.
Tensor KnownData(const Value* value, std::string_view what);
Ints KnownInts(const Value* value, std::string_view what);
int64_t KnownInt(const Value* value, std::string_view what);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_REFUSE_H_
