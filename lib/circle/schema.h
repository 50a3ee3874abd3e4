// circle.fbs as data, with the slots and numbers of one format.

#ifndef GRAPHIR_LIB_CIRCLE_SCHEMA_H_
#define GRAPHIR_LIB_CIRCLE_SCHEMA_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "flatbuffers/reflection.h"
#include "graphir/circle/format.h"
#include "lib/support/hash_tables.h"

namespace graphir::circle {

struct TableInfo;

// A value of an enumeration, or a member of a union.
struct Choice {
  std::string_view name;
  int64_t number;
  // The member's table, or the operator's options; else null.
  const TableInfo* table;
};

class EnumInfo {
 public:
  void Add(Choice choice);
  // Null if the format has none such.
  const Choice* Find(std::string_view name) const;
  const Choice* Find(int64_t number) const;

 private:
  HashMap<std::string_view, Choice> by_name_;
  HashMap<int64_t, Choice> by_number_;
};

struct FieldInfo {
  enum class Role : uint8_t { kData, kStructural, kSubgraph, kTensor };

  std::string_view name;
  // In the vtable. A union's tag has the slot before.
  flatbuffers::voffset_t offset;
  reflection::BaseType type;  // Of the elements, for a vector.
  bool is_vector;
  Role role;
  int64_t default_integer;  // Every float's default is zero.
  const EnumInfo* choices;  // Null unless it is an enumeration or a union.
  const TableInfo* table;   // Null unless it holds tables.

  size_t width() const { return flatbuffers::GetTypeSize(type); }
  flatbuffers::voffset_t tag_offset() const {
    return offset - sizeof(flatbuffers::voffset_t);
  }
};

struct TableInfo {
  std::string_view name;
  std::vector<FieldInfo> fields;  // In the order of their slots.

  // Requires that it has the field.
  const FieldInfo& field(std::string_view field_name) const;
};

class Schema {
 public:
  static const Schema& Of(CircleFormat format);
  explicit Schema(CircleFormat format);
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  CircleFormat format() const { return format_; }
  const char* identifier() const;
  // Both require that the schema has it.
  const TableInfo& table(std::string_view name) const {
    return tables_.at(name);
  }
  const EnumInfo& enumeration(std::string_view name) const {
    return enums_.at(name);
  }
  // "<what> <number>, which <format> does not define".
  absl::Status Undefined(std::string_view what, int64_t number) const;

 private:
  CircleFormat format_;
  std::unordered_map<std::string_view, TableInfo> tables_;
  std::unordered_map<std::string_view, EnumInfo> enums_;
};

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_SCHEMA_H_
