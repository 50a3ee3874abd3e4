#include "lib/onnx/side_file_layout.h"

#include <sys/stat.h>

#include <algorithm>

#include "lib/onnx/conventions.h"

namespace graphir {
namespace {

// Shape inference in other tools needs small tensors inline.
constexpr size_t kLeastExternalBytes = 1024;
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kCacheLineBytes = 64;

}  // namespace

bool SideFileLayout::Takes(const Tensor& tensor) const {
  const size_t size = tensor.bytes().size();
  return size > 0 && (tensor.notes().FindFormatField(kExternalKey) ||
                      (all_ && size >= kLeastExternalBytes));
}

uint64_t SideFileLayout::Place(const Buffer& data) {
  const uint64_t end =
      entries_.empty() ? 0
                       : entries_.back().offset + entries_.back().data.size();
  const uint64_t alignment =
      data.size() >= kPageBytes ? kPageBytes : kCacheLineBytes;
  const auto [it, added] =
      offsets_.try_emplace({data.bytes().data(), data.size()},
                           (end + alignment - 1) / alignment * alignment);
  if (added) entries_.push_back({it->second, data});
  return it->second;
}

void SideFileLayout::WriteTo(AtomicFile& file) const {
  uint64_t end = 0;
  for (const auto& [offset, data] : entries_) {
    file.Write(std::string(offset - end, '\0'));
    file.Write(data);
    end = offset + data.size();
  }
}

bool SideFileLayout::IsWrittenIn(const std::string& path) const {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) ||
      info.st_nlink != 1)
    return false;
  const absl::StatusOr<Buffer> file = Buffer::MapFile(path);
  return file.ok() &&
         file->size() == entries_.back().offset + entries_.back().data.size() &&
         std::ranges::all_of(entries_, [&](const Entry& entry) {
           const std::string_view place =
               file->bytes().substr(entry.offset, entry.data.size());
           return HaveSameBytes(entry.data, file->Slice(place));
         });
}

}  // namespace graphir
