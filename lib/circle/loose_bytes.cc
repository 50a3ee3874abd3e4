#include "lib/circle/loose_bytes.h"

#include <algorithm>
#include <string_view>

namespace graphir::circle {
namespace {

std::vector<ByteRange> OutsideDataOf(const ModelReader& reader) {
  const uint64_t file_size = reader.file().size();
  std::vector<ByteRange> ranges;
  const auto add = [&](uint64_t offset, uint64_t size) {
    if (offset >= kLeastOutsideOffset && offset <= file_size)
      ranges.push_back({offset, offset + std::min(size, file_size - offset)});
  };
  const fb::Model& model = reader.model();
  for (const fb::Buffer& buffer : Items(model.buffers()))
    add(buffer.offset(), buffer.size());
  for (const fb::SubGraph* subgraph : *model.subgraphs()) {
    for (const fb::Operator& op : Items(subgraph->operators()))
      add(op.large_custom_options_offset(), op.large_custom_options_size());
  }
  std::ranges::sort(ranges, {}, &ByteRange::start);
  return ranges;
}

}  // namespace

bool IsPadding(const Buffer& file, ByteRange range) {
  // A longer gap is not read, as that would take memory.
  constexpr size_t kLongestPadding = 64 << 10;
  const std::string_view gap =
      file.bytes().substr(range.start, range.end - range.start);
  return gap.size() <= kLongestPadding &&
         gap.find_first_not_of('\0') == std::string_view::npos;
}

std::vector<ByteRange> FindLooseBytes(const ModelReader& reader,
                                      uint64_t flatbuffer_size) {
  const uint64_t file_size = reader.file().size();
  if (flatbuffer_size >= file_size) return {};
  std::vector<ByteRange> claimed = OutsideDataOf(reader);
  claimed.push_back({file_size, file_size});
  std::vector<ByteRange> loose;
  uint64_t at = flatbuffer_size;
  for (const auto [start, end] : claimed) {
    if (start > at && !IsPadding(reader.file(), {at, start}))
      loose.push_back({at, start});
    at = std::max(at, end);
  }
  return loose;
}

}  // namespace graphir::circle
