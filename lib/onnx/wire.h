// Protocol Buffers' wire format. The generated parser copies every tensor and
// stops at 2 GB; these classes refer to tensors in place.

#ifndef GRAPHIR_LIB_ONNX_WIRE_H_
#define GRAPHIR_LIB_ONNX_WIRE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graphir/ir/buffer.h"
#include "lib/io/files/read_trail.h"

namespace graphir {

// What all readers of one file share.
struct WireSource {
  Buffer file;
  bool damaged = false;
  ReadTrail trail{file};
};

// Steps through the fields of one message, which is a part of the source:
//
//   for (WireReader in(bytes, source); in.Next();) switch (in.field()) ...
//
// Bytes that are not a message, or a field read as the wrong type, make the
// source damaged. Next() then returns false in every reader of that source.
class WireReader {
 public:
  WireReader(std::string_view message, WireSource& source)
      : rest_(message), source_(source) {}

  bool Next() {
    if (rest_.empty() || source_.damaged) return false;
    source_.trail.MoveTo(rest_.data());
    return TakeShortBytes() || TakeField();
  }
  int field() const { return field_; }
  // The field as it stands in the message, tag included.
  std::string_view whole() const { return whole_; }

  int64_t Int();
  std::string_view Bytes() {
    return Is(kDelimited) ? payload_ : std::string_view();
  }
  // For a message that may come only once; `slot` starts with no data().
  void Message(std::string_view& slot);

  // These take a repeated field, packed or not.
  void ForEachInt(absl::FunctionRef<void(int64_t)> visit);
  std::string_view FixedWidth(size_t width);

 private:
  enum WireType : uint8_t { kVarint, kFixed64, kDelimited, kFixed32 = 5 };

  bool Is(WireType type) {
    source_.damaged |= type_ != type;
    return type_ == type;
  }

  // Most fields are names, whose tag and length take a byte each.
  bool TakeShortBytes() {
    if (rest_.size() < 2) return false;
    const auto tag = static_cast<uint8_t>(rest_[0]);
    const auto size = static_cast<uint8_t>(rest_[1]);
    if ((tag & 0x87) != kDelimited || tag >> 3 == 0 || size >= 0x80 ||
        size > rest_.size() - 2)
      return false;
    type_ = kDelimited;
    field_ = tag >> 3;
    whole_ = rest_.substr(0, 2 + size);
    payload_ = whole_.substr(2);
    rest_.remove_prefix(whole_.size());
    return true;
  }

  bool TakeField();
  uint64_t TakeVarint(std::string_view& bytes);

  std::string_view rest_;
  WireSource& source_;
  int field_ = 0;
  uint8_t type_ = 0;
  uint64_t number_ = 0;
  std::string_view payload_;
  std::string_view whole_;
};

// Builds a message that refers to large buffers and does not copy them.
class WireWriter {
 public:
  void Int(int field, int64_t number);
  void Float(int field, float number);
  void Bytes(int field, std::string_view bytes);
  void BytesUnlessEmpty(int field, std::string_view bytes) {
    if (!bytes.empty()) Bytes(field, bytes);
  }
  void Shared(int field, const Buffer& buffer);
  void Message(int field, absl::FunctionRef<void()> write_fields);
  void Reserve(size_t bytes) { bytes_.reserve(bytes); }
  // Fields that are already encoded.
  void Raw(std::string_view fields) { bytes_ += fields; }

  uint64_t size() const { return bytes_.size() + shared_bytes_; }
  // Gives the message in order, as own bytes and shared buffers.
  void Emit(absl::FunctionRef<void(std::string_view)> own,
            absl::FunctionRef<void(const Buffer&)> shared) const;
  std::string ToString() const;

 private:
  std::string bytes_;
  std::vector<std::pair<size_t, Buffer>> shared_;  // By offset in bytes_.
  uint64_t shared_bytes_ = 0;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_WIRE_H_
