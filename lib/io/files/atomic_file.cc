#include "lib/io/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "lib/support/errors.h"

namespace graphir {
namespace {

constexpr size_t kPieceBytes = size_t{4} << 20;
constexpr size_t kPendingBytes = size_t{256} << 10;
constexpr mode_t kNewFileMode = 0666;  // Less the umask.

std::string PathOfDescriptor(int descriptor) {
  return absl::StrCat("/proc/self/fd/", descriptor);
}

}  // namespace

AtomicFile::AtomicFile(std::string destination)
    : destination_(std::move(destination)),
      folder_(destination_.substr(0, destination_.rfind('/') + 1)) {
  if (folder_.empty()) folder_ = "./";
  struct stat old{};
  sync_ = replaces_ = stat(destination_.c_str(), &old) == 0;
  if (replaces_ && !S_ISREG(old.st_mode)) {
    status_ = Invalid("cannot write ", destination_, ": it is not a file");
    return;
  }
  if (!OpenUnnamed()) {
    temporary_ = CreateTemporary([&](const char* name) {
      return descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                kNewFileMode);
    });
  }
  if (descriptor_ < 0) {
    FailWith(errno);
  } else if (replaces_) {
    fchmod(descriptor_, old.st_mode & 0777);
  }
}

bool AtomicFile::OpenUnnamed() {
#ifdef O_TMPFILE
  descriptor_ =
      open(folder_.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, kNewFileMode);
  // Without /proc, the file could never be given a name.
  if (descriptor_ >= 0 &&
      access(PathOfDescriptor(descriptor_).c_str(), F_OK) != 0) {
    Discard();
  }
#endif
  return descriptor_ >= 0;
}

std::string AtomicFile::CreateTemporary(
    absl::FunctionRef<int(const char*)> create) const {
  static std::atomic<int> serial = 0;
  std::string name;
  do {
    name = absl::StrCat(folder_, "graphir-", getpid(), "-", serial++, ".tmp");
    if (create(name.c_str()) >= 0) return name;
  } while (errno == EEXIST);
  name.clear();
  return name;
}

void AtomicFile::Write(std::string_view bytes) {
  if (pending_.size() + bytes.size() > kPendingBytes) Flush();
  if (bytes.size() > kPendingBytes) return WriteThrough(bytes);
  pending_ += bytes;
}

void AtomicFile::Write(const Buffer& buffer) {
  for (size_t at = 0; at < buffer.size() && status_.ok(); at += kPieceBytes) {
    const Buffer piece = buffer.Slice(buffer.bytes().substr(at, kPieceBytes));
    Write(piece.bytes());
    piece.Evict();
  }
}

void AtomicFile::SetPermissions(std::filesystem::perms permissions) const {
  fchmod(descriptor_, static_cast<mode_t>(permissions) & 0777);
}

void AtomicFile::Flush() {
  WriteThrough(pending_);
  pending_.clear();
}

void AtomicFile::WriteThrough(std::string_view bytes) {
  while (!bytes.empty() && status_.ok()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR) {
      FailWith(errno);
    }
  }
}

absl::Status AtomicFile::Finish() {
  if (descriptor_ < 0) return status_;
  Flush();
  // The old contents must not go before the new ones are on the disk.
  if (sync_ && status_.ok() && fsync(descriptor_) != 0 && errno != EINVAL) {
    FailWith(errno);
  }
  if (status_.ok() && temporary_.empty()) {
    const std::string source = PathOfDescriptor(descriptor_);
    temporary_ = CreateTemporary([&](const char* name) {
      return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name,
                    AT_SYMLINK_FOLLOW);
    });
    if (temporary_.empty()) FailWith(errno);
  }
  if (close(std::exchange(descriptor_, -1)) != 0) FailWith(errno);
  return status_;
}

absl::Status AtomicFile::Commit() {
  if (!Finish().ok()) return status_;
  if (std::rename(temporary_.c_str(), destination_.c_str()) == 0) {
    temporary_.clear();
  } else {
    FailWith(errno);
  }
  return status_;
}

void AtomicFile::Discard() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (!temporary_.empty()) unlink(std::exchange(temporary_, {}).c_str());
}

void AtomicFile::FailWith(int error) {
  status_.Update({absl::ErrnoToStatusCode(error),
                  absl::StrCat("cannot write ", destination_, ": ",
                               std::strerror(error))});
}

}  // namespace graphir
