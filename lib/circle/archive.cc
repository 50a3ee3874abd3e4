#include "lib/circle/archive.h"

#include <algorithm>
#include <cstring>
#include <limits>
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
constexpr size_t kEndOffset = 16;

template <typename T>
T NumberAt(std::string_view bytes, size_t at) {
  T number;
  std::memcpy(&number, bytes.data() + at, sizeof number);
  return number;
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
  if (at + kEndBytes != directory.size() ||
      !directory.substr(at).starts_with(kEndMagic))
    return {};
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

}  // namespace

std::optional<std::vector<Tensor>> FindArchive(const Buffer& file) {
  const std::string_view bytes = file.bytes();
  if (bytes.size() < kEndBytes) return std::nullopt;
  const size_t end = bytes.size() - kEndBytes;
  const size_t first_entry = NumberAt<uint32_t>(bytes, end + kEndOffset);
  if (!bytes.substr(end).starts_with(kEndMagic) || first_entry > end)
    return std::nullopt;
  const std::string_view directory = bytes.substr(first_entry);
  size_t start = first_entry;
  for (const size_t at : OffsetsIn(directory)) {
    start = std::min<size_t>(start, NumberAt<uint32_t>(directory, at));
  }
  if (start == first_entry) return std::nullopt;
  const std::optional<Buffer> shifted =
      Shifted(std::string(directory), -static_cast<int64_t>(start));
  if (!shifted) return std::nullopt;
  return std::vector{
      BytesTensor(file.Slice(bytes.substr(start, first_entry - start))),
      BytesTensor(*shifted)};
}

absl::StatusOr<std::vector<Buffer>> PlaceArchive(
    const std::vector<Tensor>& archive, uint64_t start) {
  const std::optional<Buffer> directory =
      archive.size() == 2 ? Shifted(std::string(archive.back().bytes()),
                                    static_cast<int64_t>(start))
                          : std::nullopt;
  if (!directory)
    return Invalid(
        "the archive of associated files is damaged, or would lie past 4 GiB");
  return std::vector{archive.front().buffer(), *directory};
}

}  // namespace graphir::circle
