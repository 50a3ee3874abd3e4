#include "lib/onnx/wire.h"

namespace graphir {
namespace {

constexpr uint64_t kLargestField = (1 << 29) - 1;
// Fewer are as quickly copied as referred to.
constexpr size_t kLeastSharedBytes = 256;

void AppendVarint(std::string& bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7)
    bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

}  // namespace

uint64_t WireReader::TakeVarint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  source_.damaged = true;
  return 0;
}

bool WireReader::TakeField() {
  const std::string_view start = rest_;
  const uint64_t tag = TakeVarint(rest_);
  type_ = tag & 7;
  field_ = static_cast<int>(tag >> 3);
  uint64_t size = 0;
  switch (type_) {
    case kVarint:
      number_ = TakeVarint(rest_);
      break;
    case kDelimited:
      size = TakeVarint(rest_);
      break;
    case kFixed32:
      size = 4;
      break;
    case kFixed64:
      size = 8;
      break;
    default:
      source_.damaged = true;
  }
  source_.damaged |=
      field_ == 0 || tag >> 3 > kLargestField || size > rest_.size();
  if (source_.damaged) return false;
  payload_ = rest_.substr(0, size);
  rest_.remove_prefix(size);
  whole_ = start.substr(0, start.size() - rest_.size());
  return true;
}

int64_t WireReader::Int() {
  return Is(kVarint) ? static_cast<int64_t>(number_) : 0;
}

void WireReader::Message(std::string_view& slot) {
  // A second one would have to be merged into the first. No writer does that.
  source_.damaged |= slot.data() != nullptr;
  slot = Bytes();
}

void WireReader::ForEachInt(absl::FunctionRef<void(int64_t)> visit) {
  if (type_ != kDelimited) return visit(Int());
  for (std::string_view packed = payload_;
       !packed.empty() && !source_.damaged;) {
    visit(static_cast<int64_t>(TakeVarint(packed)));
  }
}

std::string_view WireReader::FixedWidth(size_t width) {
  if (type_ != kDelimited) Is(width == 4 ? kFixed32 : kFixed64);
  source_.damaged |= payload_.size() % width != 0;
  return source_.damaged ? std::string_view() : payload_;
}

void WireWriter::Int(int field, int64_t number) {
  AppendVarint(bytes_, field << 3);
  AppendVarint(bytes_, number);
}

void WireWriter::Float(int field, float number) {
  AppendVarint(bytes_, field << 3 | 5);
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void WireWriter::Bytes(int field, std::string_view bytes) {
  AppendVarint(bytes_, field << 3 | 2);
  AppendVarint(bytes_, bytes.size());
  bytes_ += bytes;
}

void WireWriter::Shared(int field, const Buffer& buffer) {
  if (buffer.size() < kLeastSharedBytes) {
    Bytes(field, buffer.bytes());
    return buffer.Evict();
  }
  AppendVarint(bytes_, field << 3 | 2);
  AppendVarint(bytes_, buffer.size());
  shared_.emplace_back(bytes_.size(), buffer);
  shared_bytes_ += buffer.size();
}

// Leaves one byte for the length, and makes room afterwards if that is short.
void WireWriter::Message(int field, absl::FunctionRef<void()> write_fields) {
  AppendVarint(bytes_, field << 3 | 2);
  const size_t length_at = bytes_.size();
  const size_t first_shared = shared_.size();
  bytes_ += '\0';
  const uint64_t start = size();
  write_fields();
  if (size() - start < 0x80) {
    bytes_[length_at] = static_cast<char>(size() - start);
    return;
  }
  std::string length;
  AppendVarint(length, size() - start);
  bytes_.replace(length_at, 1, length);
  for (size_t i = first_shared; i < shared_.size(); ++i) {
    shared_[i].first += length.size() - 1;
  }
}

void WireWriter::Emit(absl::FunctionRef<void(std::string_view)> own,
                      absl::FunctionRef<void(const Buffer&)> shared) const {
  const std::string_view bytes = bytes_;
  size_t done = 0;
  for (const auto& [offset, buffer] : shared_) {
    own(bytes.substr(done, offset - done));
    shared(buffer);
    done = offset;
  }
  own(bytes.substr(done));
}

std::string WireWriter::ToString() const {
  std::string all;
  all.reserve(size());
  Emit([&](std::string_view bytes) { all += bytes; },
       [&](const Buffer& buffer) { all += buffer.bytes(); });
  return all;
}

}  // namespace graphir
