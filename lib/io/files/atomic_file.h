// Writes a file beside its destination and renames it into place, so that a
// failure leaves what was there. Where the file system allows, the file has no
// name until it is complete, so a process that is killed leaves no part of it.

#ifndef GRAPHIR_LIB_IO_FILES_ATOMIC_FILE_H_
#define GRAPHIR_LIB_IO_FILES_ATOMIC_FILE_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "graphir/ir/buffer.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// The first error is kept, and returned by Finish and Commit. Unless it was
// committed, the destructor deletes the file.
class AtomicFile {
 public:
  explicit AtomicFile(std::string destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { Discard(); }

  // Whether there was a file at the destination.
  bool replaces() const { return replaces_; }
  const absl::Status& status() const { return status_; }

  void Write(std::string_view bytes);
  // Evicts the pages of a mapped buffer as it writes them.
  void Write(const Buffer& buffer);
  // By default they are those of the file that it replaces.
  void SetPermissions(std::filesystem::perms permissions) const;

  // Makes Finish wait for the disk, as it does if the file replaces another.
  void RequireSync() { sync_ = true; }
  // Completes the file under a temporary name. Only the rename is left to fail.
  absl::Status Finish();
  // Finishes and renames. A symbolic link is replaced, not written through:
  // what it points at may belong to a cache.
  absl::Status Commit();

 private:
  bool OpenUnnamed();
  // Gives `create` temporary names until one is free. Returns that one, or
  // nothing, with the cause in errno.
  std::string CreateTemporary(absl::FunctionRef<int(const char*)> create) const;
  void Flush();
  void WriteThrough(std::string_view bytes);
  void Discard();
  void FailWith(int error);

  std::string destination_;
  std::string folder_;     // Ends in a slash.
  std::string temporary_;  // Empty while the file has no temporary name.
  std::string pending_;
  int descriptor_ = -1;
  bool replaces_ = false;
  bool sync_ = false;
  absl::Status status_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_IO_FILES_ATOMIC_FILE_H_
