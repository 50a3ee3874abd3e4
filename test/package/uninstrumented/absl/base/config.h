// Under ThreadSanitizer, protobuf's headers add a member to each message, which
// a libonnx that was built without it does not allocate. This folder goes first
// on the include path, so that they do not.

#pragma GCC system_header
#include_next "absl/base/config.h"
#undef ABSL_HAVE_THREAD_SANITIZER
