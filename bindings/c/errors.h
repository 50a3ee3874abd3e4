// Within the C API, errors are exceptions. Each entry point turns them into a
// status:
//
//   graphir_status graphir_f(...) try {
//     ...
//     return GRAPHIR_OK;
//   } catch (...) {
//     return CaughtStatus();
//   }
//
// Entry points are defined in graphir::c, for its names. GCC does not apply the
// header's visibility within a namespace, so each file repeats the pragma.

#ifndef GRAPHIR_BINDINGS_C_ERRORS_H_
#define GRAPHIR_BINDINGS_C_ERRORS_H_

#include <utility>

#include "absl/status/statusor.h"
#include "graphir/c_api.h"
#include "lib/support/errors.h"

namespace graphir::c {

// Its code in Abseil's terms, so that it can pass through a pipeline.
absl::Status ToAbsl(graphir_status status, std::string_view message);

[[noreturn]] void Throw(absl::Status error);

template <typename... Parts>
[[noreturn]] void Fail(graphir_status status, const Parts&... parts) {
  Throw(ToAbsl(status, absl::StrCat(parts...)));
}

template <typename... Parts>
[[noreturn]] void FailInvalid(const Parts&... parts) {
  Fail(GRAPHIR_INVALID_ARGUMENT, parts...);
}

void Unwrap(const absl::Status& status);

template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  Unwrap(result.status());
  return *std::move(result);
}

// For a `catch (...)`. It makes the exception the thread's last error.
graphir_status CaughtStatus();

// How many errors this thread has had: whether the last one is new.
uint64_t CountErrors();

}  // namespace graphir::c

#endif  // GRAPHIR_BINDINGS_C_ERRORS_H_
