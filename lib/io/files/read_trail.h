// Keeps little of a mapped file resident while a reader skips through it. One
// page fault can map megabytes, so going from each tensor's header to the next
// would otherwise make all weights resident.

#ifndef GRAPHIR_LIB_IO_FILES_READ_TRAIL_H_
#define GRAPHIR_LIB_IO_FILES_READ_TRAIL_H_

#include <cstdint>
#include <utility>

#include "graphir/ir/buffer.h"

namespace graphir {

class ReadTrail {
 public:
  explicit ReadTrail(Buffer file) : file_(std::move(file)) {}

  // The reader is now at `place`, a byte of the file. Evicts the pages
  // around its previous position.
  void MoveTo(const void* place) {
    if (WindowOf(place) == WindowOf(last_)) return;
    if (last_) file_.Slice({last_, 1}).Evict();
    last_ = static_cast<const char*>(place);
  }

 private:
  static uintptr_t WindowOf(const void* place) {
    constexpr uintptr_t kWindowBytes = 64 << 10;
    return reinterpret_cast<uintptr_t>(place) / kWindowBytes;
  }

  Buffer file_;
  const char* last_ = nullptr;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_IO_FILES_READ_TRAIL_H_
