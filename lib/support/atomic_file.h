// Writes a file beside its destination and renames it into place, so that a
// failure leaves what was there.

#ifndef GRAPHIR_LIB_SUPPORT_ATOMIC_FILE_H_
#define GRAPHIR_LIB_SUPPORT_ATOMIC_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "graphir/ir/buffer.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// The first error is kept, and returned by Finish or Commit. The temporary file
// is removed unless it was committed or kept.
class AtomicFile {
 public:
  explicit AtomicFile(std::string destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void Write(std::string_view bytes);
  // Does not leave a mapped buffer in memory.
  void Write(const Buffer& buffer);

  // Completes the temporary file. All that can fail for want of space does so
  // here.
  absl::Status Finish();
  // Finishes and renames. A symbolic link is replaced, not written through:
  // what it points at may belong to a cache.
  absl::Status Commit();

  const std::string& temporary_path() const { return temporary_; }
  void KeepTemporary() { remove_ = false; }

 private:
  void Flush();
  void WriteThrough(std::string_view bytes);
  void FailWith(int error);

  std::string destination_;
  std::string temporary_;
  std::string pending_;
  int descriptor_ = -1;
  bool replaces_ = false;
  bool remove_ = false;
  absl::Status status_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_SUPPORT_ATOMIC_FILE_H_
