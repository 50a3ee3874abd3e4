#include "lib/io/files/locked_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace graphir {

LockedFolder::LockedFolder(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX) != 0 &&
         errno == EINTR) {
  }
}

LockedFolder::~LockedFolder() {
  if (descriptor_ < 0) return;
  // A child that was forked meanwhile would keep the lock past the close.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

void LockedFolder::Sync() const {
  if (descriptor_ >= 0) fsync(descriptor_);
}

}  // namespace graphir
