#include "lib/support/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace graphir {
namespace {

constexpr size_t kPieceBytes = size_t{4} << 20;
constexpr size_t kPendingBytes = size_t{256} << 10;

}  // namespace

AtomicFile::AtomicFile(std::string destination)
    : destination_(std::move(destination)) {
  struct stat old{};
  replaces_ = stat(destination_.c_str(), &old) == 0;
  if (replaces_ && !S_ISREG(old.st_mode)) {
    status_ = absl::InvalidArgumentError(
        absl::StrCat("cannot write ", destination_, ": it is not a file"));
    return;
  }
  static std::atomic<int> serial = 0;
  const std::string folder =
      destination_.substr(0, destination_.rfind('/') + 1);
  do {
    temporary_ =
        absl::StrCat(folder, "graphir-", getpid(), "-", serial++, ".tmp");
    descriptor_ =
        open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) {
    FailWith(errno);
    return;
  }
  remove_ = true;
  if (replaces_) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (remove_) unlink(temporary_.c_str());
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
  if (replaces_ && status_.ok() && fsync(descriptor_) != 0 && errno != EINVAL) {
    FailWith(errno);
  }
  if (close(std::exchange(descriptor_, -1)) != 0) FailWith(errno);
  return status_;
}

absl::Status AtomicFile::Commit() {
  if (!Finish().ok()) return status_;
  if (std::rename(temporary_.c_str(), destination_.c_str()) == 0) {
    remove_ = false;
  } else {
    FailWith(errno);
  }
  return status_;
}

void AtomicFile::FailWith(int error) {
  status_.Update({absl::ErrnoToStatusCode(error),
                  absl::StrCat("cannot write ", destination_, ": ",
                               std::strerror(error))});
}

}  // namespace graphir
