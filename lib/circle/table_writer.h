// Writes one table, from attributes and from values that are given by name.
//
//   TableWriter table(output, "Metadata");
//   table.SetString("name", name);
//   table.SetNumber("buffer", index);
//   tables.push_back(table.Finish());

#ifndef GRAPHIR_LIB_CIRCLE_TABLE_WRITER_H_
#define GRAPHIR_LIB_CIRCLE_TABLE_WRITER_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/circle/conventions.h"
#include "lib/circle/file_builder.h"
#include "lib/circle/schema.h"
#include "lib/support/hash_tables.h"

namespace graphir::circle {

using TableOffset = flatbuffers::Offset<void>;

// What all tables of one file share.
struct Output {
  const Schema& schema;
  // Whether weights and custom options follow the FlatBuffer.
  bool outside = false;
  FileBuilder file = {};
  HashMap<Op, int64_t> subgraph_indices = {};
  // In the subgraph that is being written, by kIdKey.
  HashMap<int64_t, int32_t> tensor_indices = {};

  // "<format> cannot hold <what>".
  absl::Status Lacks(std::string_view what) const;
};

// The attributes that have not been written to a field yet. It borrows them.
class PendingFields {
 public:
  explicit PendingFields(const auto& fields) {
    for (const NamedAttribute& field : fields)
      left_.emplace(field.name, &field.value);
  }

  // Null if absent.
  const Attribute* Take(std::string_view name);
  bool HasPrefix(std::string_view prefix) const;
  // Fails, naming one, if any is left.
  absl::Status CheckEmpty(const Output& output) const;

 private:
  std::map<std::string_view, const Attribute*> left_;
};

// Nothing enters the table until Finish, so others may be built meanwhile.
class TableWriter {
 public:
  TableWriter(Output& output, const TableInfo& info)
      : output_(output), info_(info) {}
  TableWriter(Output& output, std::string_view name)
      : TableWriter(output, output.schema.table(name)) {}

  // The reverse of ModelReader::Read.
  absl::Status Write(PendingFields& fields, const std::string& prefix);
  // The same from format fields, and fails if one is no field of the table.
  // Those with a key in `others` are skipped.
  absl::Status WriteNotes(const Notes& notes,
                          std::initializer_list<std::string_view> others = {});

  void SetNumber(std::string_view field, int64_t number);
  void SetString(std::string_view field, std::string_view text);
  template <typename T>
  void SetVector(std::string_view field, const std::vector<T>& items) {
    SetOffset(info_.field(field), output_.file.flat().CreateVector(items).o);
  }
  // False if the format has no such member, or it is another union's.
  bool SetMember(const FieldInfo& field, std::string_view member,
                 TableOffset table);
  // Data in the vector `field`, or outside at what `offset` and `size` say.
  void SetData(std::string_view field, Buffer data);
  void SetOutsideData(std::string_view offset, std::string_view size,
                      Buffer data);

  TableOffset Finish();

 private:
  struct Scalar {
    flatbuffers::voffset_t field;
    size_t width;
    uint64_t bits;
  };

  void SetOffset(const FieldInfo& field, flatbuffers::uoffset_t offset);
  absl::Status WriteField(const FieldInfo& field, const Attribute& value,
                          const std::string& name, PendingFields& fields);
  absl::Status WriteVector(const FieldInfo& field, const Attribute& value,
                           const std::string& name, PendingFields& fields);
  absl::StatusOr<TableOffset> WriteTable(const TableInfo& info,
                                         PendingFields& fields,
                                         const std::string& prefix);
  absl::StatusOr<uint64_t> BitsOf(const FieldInfo& field,
                                  const Attribute& value,
                                  const std::string& name) const;

  Output& output_;
  const TableInfo& info_;
  std::vector<Scalar> scalars_;
  std::vector<std::pair<flatbuffers::voffset_t, flatbuffers::uoffset_t>>
      offsets_;
  std::vector<std::pair<flatbuffers::voffset_t, Buffer>> vectors_, outside_;
};

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_TABLE_WRITER_H_
