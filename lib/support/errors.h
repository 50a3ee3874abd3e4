// Shorthands for building error messages.

#ifndef GRAPHIR_LIB_SUPPORT_ERRORS_H_
#define GRAPHIR_LIB_SUPPORT_ERRORS_H_

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Returns `status` with "<parts>: " before its message; OK stays OK.
template <typename... Parts>
absl::Status Within(const absl::Status& status, const Parts&... parts) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(parts..., ": ", status.message())};
}
template <typename T, typename... Parts>
absl::StatusOr<T> Within(absl::StatusOr<T> result, const Parts&... parts) {
  if (result.ok()) return result;
  return Within(result.status(), parts...);
}

// For the `catch (...)` of a public function: the exception, as a status.
absl::Status CaughtException();

// "unknown <kind> '<word>'". It suggests the closest name in `known`; if none
// is close, it lists them all, unless there are too many.
absl::Status UnknownName(std::string_view kind, std::string_view word,
                         std::span<const std::string> known);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_SUPPORT_ERRORS_H_
