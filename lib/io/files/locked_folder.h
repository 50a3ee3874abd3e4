// A folder in which several files have to change together.

#ifndef GRAPHIR_LIB_IO_FILES_LOCKED_FOLDER_H_
#define GRAPHIR_LIB_IO_FILES_LOCKED_FOLDER_H_

#include <filesystem>

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// An exclusive lock on a folder, among threads and processes; the constructor
// blocks. On a file system without locks, it goes on without one.
class LockedFolder {
 public:
  explicit LockedFolder(std::filesystem::path path);
  LockedFolder(const LockedFolder&) = delete;
  LockedFolder& operator=(const LockedFolder&) = delete;
  ~LockedFolder();

  const std::filesystem::path& path() const { return path_; }
  // Puts the renames so far on the disk, so that a power cut keeps their order.
  void Sync() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_IO_FILES_LOCKED_FOLDER_H_
