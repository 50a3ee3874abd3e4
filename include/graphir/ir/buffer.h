// Immutable, shared bytes: a slice of a mapped file or of owned memory.

#ifndef GRAPHIR_IR_BUFFER_H_
#define GRAPHIR_IR_BUFFER_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

#pragma GCC visibility push(default)
namespace graphir {

// Copies share the bytes, which live as long as any copy or slice does. They
// may have any alignment. Safe to read from several threads.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::string bytes);
  // Shares `bytes`, which `owner` keeps alive and nobody changes.
  Buffer(std::string_view bytes, std::shared_ptr<const void> owner);

  // The contents of a file. One of 64 KiB or more is mapped, so only the pages
  // that are read take memory. The file may be deleted or renamed over while
  // the buffer lives, but must not be changed where it lies.
  static absl::StatusOr<Buffer> MapFile(const std::string& path);
  // A copy of `bytes`, mapped from a temporary file that has no name. It is for
  // new weights, which then take no more memory than a model's own. Fewer than
  // 64 KiB stay in memory.
  static absl::StatusOr<Buffer> Spill(std::string_view bytes);

  // Lasts as long as this buffer or a copy of it.
  std::string_view bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }

  // Shares `part`, which must lie within bytes(). O(1).
  Buffer Slice(std::string_view part) const;

  // Gives back the memory that reading a mapped file took. The bytes stay
  // readable, so other threads may go on using them. For a small slice that may
  // happen later.
  void Evict() const;

 private:
  static absl::StatusOr<Buffer> Map(int descriptor, size_t size);

  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
  bool mapped_ = false;
};

// For buffers of one size. It keeps little of a mapped file in memory.
bool HaveSameBytes(const Buffer& a, const Buffer& b);

}  // namespace graphir
#pragma GCC visibility pop

// An installed graphir refuses a host with another Abseil. The test is here
// because every use of the IR includes this header.
#if __has_include("graphir/support/same_abseil.h")
#include "graphir/support/same_abseil.h"
#endif

#endif  // GRAPHIR_IR_BUFFER_H_
