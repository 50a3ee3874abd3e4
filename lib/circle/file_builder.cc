#include "lib/circle/file_builder.h"

#include <cstring>
#include <memory>
#include <string>
#include <utility>

namespace graphir::circle {
namespace {

using flatbuffers::uoffset_t;

constexpr uint64_t kAlignment = 16;

// Zeros, so that `lead` more bytes end on a boundary, and room for those.
std::string Padding(uint64_t position, size_t lead) {
  std::string zeros(
      flatbuffers::PaddingBytes(position + lead, kAlignment) + lead, '\0');
  return zeros;
}

}  // namespace

void FileLayout::Append(Buffer piece) {
  size += piece.size();
  pieces.push_back(std::move(piece));
}

void FileBuilder::AddVectorField(flatbuffers::voffset_t field, Buffer data) {
  flat_.AddElement<uoffset_t>(field, 0);
  vectors_.push_back({std::move(data), flat_.GetSize()});
}

void FileBuilder::AddOffsetField(flatbuffers::voffset_t field, Buffer data) {
  flat_.AddElement<uint64_t>(field, 0);
  outside_.push_back({std::move(data), flat_.GetSize()});
}

FileLayout FileBuilder::Finish(uoffset_t root, const char* identifier) {
  flat_.Finish(flatbuffers::Offset<void>(root), identifier);
  const auto head =
      std::make_shared<flatbuffers::DetachedBuffer>(flat_.Release());
  FileLayout layout;
  layout.Append(
      {{reinterpret_cast<const char*>(head->data()), head->size()}, head});
  for (Block& block : vectors_) {
    const auto length = static_cast<uoffset_t>(block.data.size());
    std::string lead = Padding(layout.size, sizeof length);
    std::memcpy(&lead[lead.size() - sizeof length], &length, sizeof length);
    layout.Append(Buffer(std::move(lead)));
    const size_t field = head->size() - block.field;
    flatbuffers::WriteScalar(
        head->data() + field,
        static_cast<uoffset_t>(layout.size - sizeof length - field));
    layout.Append(std::move(block.data));
  }
  layout.flatbuffer_size = layout.size;
  for (Block& block : outside_) {
    layout.Append(Buffer(Padding(layout.size, 0)));
    flatbuffers::WriteScalar(head->data() + head->size() - block.field,
                             layout.size);
    layout.Append(std::move(block.data));
  }
  return layout;
}

}  // namespace graphir::circle
