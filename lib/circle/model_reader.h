// A verified file, and the mapping of its tables to attributes.

#ifndef GRAPHIR_LIB_CIRCLE_MODEL_READER_H_
#define GRAPHIR_LIB_CIRCLE_MODEL_READER_H_

#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "circle_generated.h"
#include "graphir/ir/buffer.h"
#include "lib/circle/conventions.h"
#include "lib/circle/schema.h"
#include "lib/io/files/read_trail.h"

namespace graphir::circle {

// An absent vector is an empty one.
template <typename T>
size_t SizeOf(const flatbuffers::Vector<T>* vector) {
  return vector ? vector->size() : 0;
}
inline std::span<const int32_t> Items(
    const flatbuffers::Vector<int32_t>* vector) {
  return {vector ? vector->data() : nullptr, SizeOf(vector)};
}
template <typename Table>
auto Items(const flatbuffers::Vector<flatbuffers::Offset<Table>>* vector) {
  return std::views::iota(size_t{0}, SizeOf(vector)) |
         std::views::transform(
             [vector](size_t i) -> const Table& { return *vector->Get(i); });
}

// Fails unless `index` is one of `count` such things.
absl::Status CheckIndex(std::string_view what, int64_t index, size_t count);

// What a table holds.
struct Record {
  Fields fields = {};
  // The tensors that its fields name, not yet checked.
  std::vector<int64_t> tensors = {};
};

// The generated accessors serve both formats for the structural fields.
class ModelReader {
 public:
  // `file` must have passed VerifyBuffer.
  ModelReader(Buffer file, const Schema& schema);

  const Buffer& file() const { return file_; }
  const Schema& schema() const { return schema_; }
  const fb::Model& model() const { return model_; }

  absl::StatusOr<Buffer> BufferAt(int64_t index);
  // Data that is either in a vector, or else at an offset in the file.
  absl::StatusOr<Buffer> Data(const flatbuffers::Vector<uint8_t>* inside,
                              uint64_t offset, uint64_t size);

  // Adds each field of `table` that is not structural and not at its default,
  // with `prefix` before its name.
  absl::Status Read(const TableInfo& info, const void* table,
                    const std::string& prefix, Record& record);

  // About what has been read so far.
  bool has_outside_data() const { return has_outside_data_; }
  bool is_referred_to(size_t subgraph) const { return referred_to_[subgraph]; }

 private:
  absl::Status ReadVector(const FieldInfo& field, const uint8_t* vector,
                          const std::string& name, Record& record);
  absl::StatusOr<FunctionRef> ReferTo(int64_t subgraph);

  Buffer file_;
  ReadTrail trail_{file_};
  const Schema& schema_;
  const fb::Model& model_;
  bool has_outside_data_ = false;
  std::vector<bool> referred_to_;
};

// The member that a union field of `table` holds; both are null for none.
struct Member {
  const TableInfo* info;
  const void* table;
};
Member MemberOf(const void* table, const FieldInfo& field);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_MODEL_READER_H_
