#include "graphir/ir/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

// Smaller files are read: a process may hold only so many mappings, and some
// models keep one file for each tensor.
constexpr size_t kLeastMappedBytes = size_t{64} << 10;

// The owner of a mapped buffer. It evicts whole blocks, as a page fault maps
// the neighbouring pages too.
class FileMapping {
 public:
  FileMapping(int descriptor, size_t size)
      : size_(size),
        start_(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0)) {}
  ~FileMapping() {
    if (ok()) munmap(start_, size_);
  }

  bool ok() const { return start_ != MAP_FAILED; }
  std::string_view bytes() const { return {static_cast<char*>(start_), size_}; }

  void Evict(std::string_view part) const {
    const uintptr_t first = AddressOf(&part.front()) / kBlockBytes;
    const uintptr_t last = AddressOf(&part.back()) / kBlockBytes;
    if (part.size() >= kLeastMappedBytes) return EvictBlocks(first, last);
    // A small part's neighbours are often read next, so its block waits in a
    // short queue before it is evicted.
    for (uintptr_t block = first; block <= last; ++block) {
      if (std::ranges::any_of(
              waiting_, [&](const auto& slot) { return slot.load() == block; }))
        continue;
      const uintptr_t oldest =
          waiting_[turn_++ % waiting_.size()].exchange(block);
      if (oldest != 0) EvictBlocks(oldest, oldest);
    }
  }

 private:
  // What one page table covers, which is the most that Linux maps on a fault.
  static constexpr uintptr_t kBlockBytes = 2 << 20;

  static uintptr_t AddressOf(const void* place) {
    return reinterpret_cast<uintptr_t>(place);
  }

  void EvictBlocks(uintptr_t first, uintptr_t last) const {
    const uintptr_t start = AddressOf(start_);
    const size_t from = std::max(first * kBlockBytes, start) - start;
    const size_t to = std::min((last + 1) * kBlockBytes - start, size_);
    madvise(static_cast<char*>(start_) + from, to - from, MADV_DONTNEED);
  }

  const size_t size_;
  void* const start_;
  mutable std::array<std::atomic<uintptr_t>, 4> waiting_ = {};
  mutable std::atomic<size_t> turn_ = 0;
};

absl::Status LastError() {
  return {absl::ErrnoToStatusCode(errno), std::strerror(errno)};
}

absl::StatusOr<Buffer> ReadAll(int descriptor) {
  std::string bytes;
  char chunk[16 << 10];
  while (const ssize_t count = read(descriptor, chunk, sizeof chunk)) {
    if (count < 0 && errno != EINTR) return LastError();
    if (count > 0) bytes.append(chunk, count);
  }
  return Buffer(std::move(bytes));
}

}  // namespace

Buffer::Buffer(std::string bytes) {
  auto owned = std::make_shared<const std::string>(std::move(bytes));
  bytes_ = *owned;
  owner_ = std::move(owned);
}

Buffer::Buffer(std::string_view bytes, std::shared_ptr<const void> owner)
    : bytes_(bytes), owner_(std::move(owner)) {}

absl::StatusOr<Buffer> Buffer::MapFile(const std::string& path) try {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return LastError();
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat info{};
  if (fstat(descriptor, &info) != 0) return LastError();
  if (S_ISDIR(info.st_mode)) {
    return absl::InvalidArgumentError("this is a folder, not a file");
  }
  if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)) {
    return absl::InvalidArgumentError("this is a device, not a file");
  }
  const auto size = static_cast<size_t>(info.st_size);
  if (size < kLeastMappedBytes) return ReadAll(descriptor);  // Pipes too.
  return Map(descriptor, size);
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Buffer> Buffer::Spill(std::string_view bytes) try {
  if (bytes.size() < kLeastMappedBytes) return Buffer(std::string(bytes));
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  const auto failure = [&] {
    return Within(LastError(), "cannot keep new weights in ", folder.string(),
                  " (set TMPDIR to another folder)");
  };
  std::string name = folder / "graphir-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return failure();
  const absl::Cleanup closer = [&] { close(descriptor); };
  unlink(name.c_str());
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count = write(descriptor, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) return failure();
    if (count > 0) rest.remove_prefix(count);
  }
  return Map(descriptor, bytes.size());
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Buffer> Buffer::Map(int descriptor, size_t size) {
  const auto mapping = std::make_shared<const FileMapping>(descriptor, size);
  if (!mapping->ok()) return LastError();
  Buffer buffer(mapping->bytes(), mapping);
  buffer.mapped_ = true;
  return buffer;
}

Buffer Buffer::Slice(std::string_view part) const {
  if (part.empty()) return {};
  GRAPHIR_CHECK(part.data() >= bytes_.data() &&
                part.data() + part.size() <= bytes_.data() + bytes_.size());
  Buffer slice = *this;
  slice.bytes_ = part;
  return slice;
}

void Buffer::Evict() const {
  if (mapped_) static_cast<const FileMapping*>(owner_.get())->Evict(bytes_);
}

bool HaveSameBytes(const Buffer& a, const Buffer& b) {
  if (a.bytes().data() == b.bytes().data()) return true;
  constexpr size_t kPieceBytes = size_t{4} << 20;
  bool same = true;
  for (size_t at = 0; same && at < a.size(); at += kPieceBytes) {
    const Buffer x = a.Slice(a.bytes().substr(at, kPieceBytes));
    const Buffer y = b.Slice(b.bytes().substr(at, kPieceBytes));
    same = x.bytes() == y.bytes();
    x.Evict();
    y.Evict();
  }
  return same;
}

}  // namespace graphir
