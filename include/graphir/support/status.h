// Early returns for absl::Status, and the assertion for broken invariants.
//
//   GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadModel(path));
//   GRAPHIR_RETURN_IF_ERROR(Verify(module));

#ifndef GRAPHIR_SUPPORT_STATUS_H_
#define GRAPHIR_SUPPORT_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define GRAPHIR_RETURN_IF_ERROR(...)                                         \
  do {                                                                       \
    if (::absl::Status graphir_status = (__VA_ARGS__); !graphir_status.ok()) \
      return graphir_status;                                                 \
  } while (false)

#define GRAPHIR_ASSIGN_OR_RETURN(target, ...)                              \
  GRAPHIR_INTERNAL_ASSIGN(GRAPHIR_INTERNAL_JOIN(graphir_result, __LINE__), \
                          target, __VA_ARGS__)

// Aborts, in release builds too, when a caller breaks a stated precondition.
// What a file holds is never checked this way: bad input returns a status.
#define GRAPHIR_CHECK(condition) \
  ((condition)                   \
       ? void()                  \
       : ::graphir::internal::CheckFailed(#condition, __FILE__, __LINE__))

#define GRAPHIR_INTERNAL_PASTE(a, b) a##b
#define GRAPHIR_INTERNAL_JOIN(a, b) GRAPHIR_INTERNAL_PASTE(a, b)
#define GRAPHIR_INTERNAL_ASSIGN(result, target, ...)   \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)

#pragma GCC visibility push(default)
namespace graphir::internal {

[[noreturn]] void CheckFailed(const char* condition, const char* file,
                              int line);

}  // namespace graphir::internal
#pragma GCC visibility pop

#endif  // GRAPHIR_SUPPORT_STATUS_H_
