#include "bindings/c/errors.h"

#include <new>
#include <string>

namespace graphir::c {
namespace {

// The library itself gives neither Aborted nor Cancelled.
constexpr std::pair<graphir_status, absl::StatusCode> kCodes[] = {
    {GRAPHIR_INVALID_ARGUMENT, absl::StatusCode::kInvalidArgument},
    {GRAPHIR_STALE_HANDLE, absl::StatusCode::kAborted},
    {GRAPHIR_NOT_FOUND, absl::StatusCode::kNotFound},
    {GRAPHIR_UNSUPPORTED, absl::StatusCode::kUnimplemented},
    {GRAPHIR_EXHAUSTED, absl::StatusCode::kResourceExhausted},
    {GRAPHIR_OUTPUTS_DIFFER, absl::StatusCode::kDataLoss},
    {GRAPHIR_REFUSED, absl::StatusCode::kCancelled},
};

graphir_status StatusOf(const absl::Status& error) {
  for (const auto& [status, code] : kCodes) {
    if (code == error.code()) return status;
  }
  return GRAPHIR_FAILED;
}

class LastError {
 public:
  void Set(std::string_view message) {
    try {
      storage_ = message;
      text_ = storage_.c_str();
      ++count_;
    } catch (const std::bad_alloc&) {
      SetOutOfMemory();
    }
  }
  void SetOutOfMemory() {
    text_ = "out of memory";
    ++count_;
  }
  const char* text() const { return text_; }
  uint64_t count() const { return count_; }

 private:
  std::string storage_;
  const char* text_ = "";
  uint64_t count_ = 0;
};

thread_local LastError last_error;

}  // namespace

absl::Status ToAbsl(graphir_status status, std::string_view message) {
  for (const auto& [known, code] : kCodes) {
    if (known == status) return {code, message};
  }
  return absl::UnknownError(message);
}

void Throw(absl::Status error) {
  throw absl::BadStatusOrAccess(std::move(error));
}

void Unwrap(const absl::Status& status) {
  if (!status.ok()) Throw(status);
}

graphir_status CaughtStatus() try {
  const absl::Status error = CaughtException();
  last_error.Set(error.message());
  return StatusOf(error);
} catch (const std::bad_alloc&) {
  last_error.SetOutOfMemory();
  return GRAPHIR_EXHAUSTED;
}

uint64_t CountErrors() { return last_error.count(); }

#pragma GCC visibility push(default)
extern "C" {

const char* graphir_last_error() { return last_error.text(); }

graphir_status graphir_set_error(graphir_status status, const char* message) {
  last_error.Set(message ? message : "");
  return status;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
