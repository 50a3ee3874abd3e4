#include "lib/circle/buffer_verifier.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/strings/str_cat.h"
#include "graphir/support/status.h"
#include "lib/io/files/read_trail.h"
#include "lib/support/errors.h"

namespace graphir::circle {
namespace {

using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

// Parts may be shared, so a small file can stand for a huge model. Past this
// many bytes visited for each of the file's, it is taken for an attack.
constexpr int64_t kMostExpansion = 16;
constexpr int64_t kSpareBytes = 1 << 20;

absl::Status Damaged() {
  return Invalid("it is out of place; the file is cut short or damaged");
}

class BufferVerifier {
 public:
  BufferVerifier(const Buffer& file, const Schema& schema)
      : schema_(schema),
        trail_(file),
        start_(reinterpret_cast<const uint8_t*>(file.bytes().data())),
        size_(std::min<int64_t>(std::ssize(file),
                                FLATBUFFERS_MAX_BUFFER_SIZE - 1)),
        verifier_(start_, size_,
                  {.max_tables = std::numeric_limits<uoffset_t>::max()}),
        budget_(kSpareBytes + kMostExpansion * size_) {}

  absl::StatusOr<uint64_t> Run() {
    GRAPHIR_RETURN_IF_ERROR(
        Within(VerifyTable(start_, schema_.table("Model")), "model"));
    return end_;
  }

 private:
  // Null if the offset at `from` leads nowhere.
  const uint8_t* Follow(const uint8_t* from) {
    const size_t offset = verifier_.VerifyOffset(from - start_);
    if (offset == 0) return nullptr;
    trail_.MoveTo(from + offset);
    return from + offset;
  }

  void Cover(const void* part, size_t bytes) {
    const uint64_t offset = static_cast<const uint8_t*>(part) - start_;
    end_ = std::max(end_, offset + bytes);
  }

  absl::Status Spend(size_t bytes) {
    budget_ -= static_cast<int64_t>(bytes);
    if (budget_ >= 0) return absl::OkStatus();
    return Invalid("the file repeats its parts more often than any model does");
  }

  absl::Status VerifyTable(const uint8_t* from, const TableInfo& info) {
    const uint8_t* start = Follow(from);
    if (!start || !verifier_.VerifyTableStart(start)) return Damaged();
    const auto& table = *reinterpret_cast<const flatbuffers::Table*>(start);
    const size_t end = flatbuffers::ReadScalar<voffset_t>(table.GetVTable());
    GRAPHIR_RETURN_IF_ERROR(Spend(sizeof(uoffset_t) + end));
    Cover(start, sizeof(uoffset_t));
    Cover(table.GetVTable(), end);
    size_t unknown = flatbuffers::FieldIndexToOffset(0);
    for (const FieldInfo& field : info.fields) {
      GRAPHIR_RETURN_IF_ERROR(VerifyField(table, field, &info == &buffer_));
      unknown = field.offset + sizeof(voffset_t);
    }
    for (; unknown < end; unknown += sizeof(voffset_t)) {
      if (table.GetOptionalFieldOffset(unknown) == 0) continue;
      return Invalid("slot ", unknown / sizeof(voffset_t) - 2, " of ",
                     info.name, " is not in the ", ToString(schema_.format()),
                     " schema that graphir knows");
    }
    verifier_.EndTable();
    return absl::OkStatus();
  }

  bool HasRoom(const flatbuffers::Table& table, voffset_t offset,
               size_t width) const {
    const voffset_t at = table.GetOptionalFieldOffset(offset);
    return at == 0 ||
           verifier_.VerifyFieldStruct(reinterpret_cast<const uint8_t*>(&table),
                                       at, width, width);
  }

  absl::Status VerifyField(const flatbuffers::Table& table,
                           const FieldInfo& field, bool is_weight) {
    const bool is_union = field.type == reflection::Union;
    if (!HasRoom(table, field.offset,
                 field.is_vector ? sizeof(uoffset_t) : field.width()) ||
        (is_union && !HasRoom(table, field.tag_offset(), 1))) {
      return Within(Damaged(), field.name);
    }
    const uint8_t* from = table.GetAddressOf(field.offset);
    if (!from) return absl::OkStatus();
    Cover(from, field.is_vector ? sizeof(uoffset_t) : field.width());
    if (field.is_vector) return VerifyVector(Follow(from), field, is_weight);
    const TableInfo* inner = field.table;
    if (const int tag =
            is_union ? table.GetField<uint8_t>(field.tag_offset(), 0) : 0) {
      const Choice* member = field.choices->Find(tag);
      if (!member)
        return schema_.Undefined(absl::StrCat(field.name, " has tag"), tag);
      inner = member->table;
    }
    if (inner) return Within(VerifyTable(from, *inner), field.name);
    if (field.type != reflection::String) return absl::OkStatus();
    const auto* text =
        reinterpret_cast<const flatbuffers::String*>(Follow(from));
    if (!text || !verifier_.VerifyString(text))
      return Within(Damaged(), field.name);
    Cover(text->data(), text->size());
    return Spend(text->size());
  }

  // Weights cost nothing, as they are shared and not read.
  absl::Status VerifyVector(const uint8_t* vector, const FieldInfo& field,
                            bool is_weight) {
    if (!vector || !verifier_.VerifyVectorOrString(vector, field.width())) {
      return Within(Damaged(), field.name);
    }
    const size_t count = flatbuffers::ReadScalar<uoffset_t>(vector);
    Cover(vector, sizeof(uoffset_t) + count * field.width());
    GRAPHIR_RETURN_IF_ERROR(Spend(is_weight ? 0 : count * field.width()));
    for (size_t i = 0; field.table && i < count; ++i) {
      const uint8_t* item = vector + (i + 1) * sizeof(uoffset_t);
      GRAPHIR_RETURN_IF_ERROR(
          Within(VerifyTable(item, *field.table), field.name, "[", i, "]"));
    }
    return absl::OkStatus();
  }

  const Schema& schema_;
  const TableInfo& buffer_ = schema_.table("Buffer");
  ReadTrail trail_;
  const uint8_t* start_;
  const int64_t size_;
  flatbuffers::Verifier verifier_;
  int64_t budget_;
  uint64_t end_ = 0;
};

}  // namespace

absl::StatusOr<uint64_t> VerifyBuffer(const Buffer& file,
                                      const Schema& schema) {
  return BufferVerifier(file, schema).Run();
}

}  // namespace graphir::circle
