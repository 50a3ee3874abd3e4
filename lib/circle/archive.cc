#include "lib/circle/archive.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "lib/circle/conventions.h"
#include "lib/support/errors.h"

namespace graphir::circle {
namespace {

// The directory's entry for a member, and the record that ends the directory.
constexpr std::string_view kEntryMagic = "PK\1\2";
constexpr size_t kEntryBytes = 46;
constexpr size_t kEntryTextLengths[] = {28, 30, 32};
constexpr size_t kEntryOffset = 42;
constexpr std::string_view kEndMagic = "PK\5\6";
constexpr size_t kEndBytes = 22;
constexpr size_t kEndDirectoryBytes = 12;
constexpr size_t kEndOffset = 16;
constexpr size_t kEndCommentBytes = 20;

template <typename T>
T NumberAt(std::string_view bytes, size_t at) {
  T number;
  std::memcpy(&number, bytes.data() + at, sizeof number);
  return number;
}

// Whether `bytes` are the record that ends a directory, and its comment.
bool IsEnd(std::string_view bytes) {
  return bytes.size() >= kEndBytes && bytes.starts_with(kEndMagic) &&
         bytes.size() ==
             kEndBytes + NumberAt<uint16_t>(bytes, kEndCommentBytes);
}

std::optional<size_t> FindEnd(std::string_view bytes) {
  const size_t longest = std::min<size_t>(
      bytes.size(), kEndBytes + std::numeric_limits<uint16_t>::max());
  for (size_t at = bytes.size() - longest; at < bytes.size(); ++at) {
    if (IsEnd(bytes.substr(at))) return at;
  }
  return std::nullopt;
}

// Where the directory holds offsets. Empty if it is malformed.
std::vector<size_t> OffsetsIn(std::string_view directory) {
  std::vector<size_t> places;
  size_t at = 0;
  while (at + kEntryBytes <= directory.size() &&
         directory.substr(at).starts_with(kEntryMagic)) {
    places.push_back(at + kEntryOffset);
    size_t size = kEntryBytes;
    for (const size_t length : kEntryTextLengths)
      size += NumberAt<uint16_t>(directory, at + length);
    at += size;
  }
  if (at > directory.size() || !IsEnd(directory.substr(at))) return {};
  places.push_back(at + kEndOffset);
  return places;
}

std::optional<Buffer> Shifted(std::string directory, int64_t distance) {
  const std::vector<size_t> places = OffsetsIn(directory);
  for (const size_t at : places) {
    const int64_t offset = NumberAt<uint32_t>(directory, at) + distance;
    if (offset < 0 || offset >= std::numeric_limits<uint32_t>::max())
      return std::nullopt;
    const auto narrow = static_cast<uint32_t>(offset);
    std::memcpy(&directory[at], &narrow, sizeof narrow);
  }
  if (places.empty()) return std::nullopt;
  return Buffer(std::move(directory));
}

// Whether `archive` is as FindArchive gives it. It may have been edited as
// text.
bool IsWhole(const std::vector<Tensor>& archive) {
  if (archive.size() != 2) return false;
  const std::string_view directory = archive.back().bytes();
  const std::vector<size_t> places = OffsetsIn(directory);
  if (places.empty()) return false;
  const size_t end = places.back() - kEndOffset;
  return NumberAt<uint32_t>(directory, end + kEndDirectoryBytes) == end &&
         NumberAt<uint32_t>(directory, end + kEndOffset) ==
             archive.front().bytes().size();
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> FindArchive(const Buffer& file,
                                                uint64_t first) {
  const std::string_view tail = file.bytes().substr(first);
  const std::optional<size_t> end = FindEnd(tail);
  const size_t size =
      end ? NumberAt<uint32_t>(tail, *end + kEndDirectoryBytes) : 0;
  if (!end || size == 0) return std::vector<Tensor>();
  absl::Status unreadable = Invalid(
      "the archive of associated files is damaged, or is in the ZIP64 format");
  if (size > *end) return unreadable;
  const std::string_view members = tail.substr(0, *end - size);
  const std::string_view directory = tail.substr(members.size());

  // Offsets count from the file's start, or from wherever the archive began
  // before it was appended. So only their differences are used.
  const uint32_t stated_end = NumberAt<uint32_t>(tail, *end + kEndOffset);
  uint32_t stated_start = stated_end;
  for (const size_t at : OffsetsIn(directory))
    stated_start = std::min(stated_start, NumberAt<uint32_t>(directory, at));
  const size_t length = stated_end - stated_start;
  const std::optional<Buffer> shifted =
      Shifted(std::string(directory), -int64_t{stated_start});
  if (!shifted || length > members.size()) return unreadable;
  return std::vector{
      BytesTensor(file.Slice(members.substr(members.size() - length))),
      BytesTensor(*shifted)};
}

absl::StatusOr<std::vector<Buffer>> PlaceArchive(
    const std::vector<Tensor>& archive, uint64_t start) {
  const std::optional<Buffer> directory =
      IsWhole(archive) ? Shifted(std::string(archive.back().bytes()),
                                 static_cast<int64_t>(start))
                       : std::nullopt;
  if (!directory)
    return Invalid(
        "the archive of associated files is damaged, or would lie past 4 GiB");
  return std::vector{archive.front().buffer(), *directory};
}

}  // namespace graphir::circle
