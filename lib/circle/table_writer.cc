#include "lib/circle/table_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "graphir/support/status.h"
#include "graphir/text/printer.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::circle {
namespace {

using Role = FieldInfo::Role;

// A count in a text can be any number; no model has a longer list of tables.
constexpr int64_t kMostTables = 1 << 20;

absl::Status BadFieldValue(const std::string& name, const Attribute& value) {
  return Invalid("the field ", Quote(name), " cannot be ", Describe(value));
}

bool Holds(const FieldInfo& field, int64_t number) {
  switch (field.type) {
    case reflection::Bool:
    case reflection::UByte:
      return std::in_range<uint8_t>(number);
    case reflection::Byte:
      return std::in_range<int8_t>(number);
    case reflection::UShort:
      return std::in_range<uint16_t>(number);
    case reflection::Int:
      return std::in_range<int32_t>(number);
    case reflection::UInt:
      return std::in_range<uint32_t>(number);
    default:
      return field.type == reflection::Long || field.type == reflection::ULong;
  }
}

template <typename... Items>
std::optional<std::vector<Attribute>> ItemsOf(const Attribute& list) {
  std::optional<std::vector<Attribute>> items;
  const auto take = [&](const auto* vector) {
    if (vector) items.emplace(vector->begin(), vector->end());
  };
  (take(list.get_if<std::vector<Items>>()), ...);
  return items;
}

}  // namespace

absl::Status Output::Lacks(std::string_view what) const {
  return Invalid(ToString(schema.format()), " cannot hold ", what);
}

const Attribute* PendingFields::Take(std::string_view name) {
  const auto entry = left_.extract(name);
  return entry ? entry.mapped() : nullptr;
}

bool PendingFields::HasPrefix(std::string_view prefix) const {
  const auto it = left_.lower_bound(prefix);
  return it != left_.end() && it->first.starts_with(prefix);
}

absl::Status PendingFields::CheckEmpty(const Output& output) const {
  if (left_.empty()) return absl::OkStatus();
  return output.Lacks(absl::StrCat("the field ", Quote(left_.begin()->first)));
}

absl::Status TableWriter::Write(PendingFields& fields,
                                const std::string& prefix) {
  for (const FieldInfo& field : info_.fields) {
    if (field.role == Role::kStructural) continue;
    const std::string name = absl::StrCat(prefix, field.name);
    if (field.table && !field.is_vector) {
      if (!fields.HasPrefix(name + ".")) continue;
      GRAPHIR_ASSIGN_OR_RETURN(const TableOffset table,
                               WriteTable(*field.table, fields, name + "."));
      SetOffset(field, table.o);
    } else if (const Attribute* value = fields.Take(name)) {
      GRAPHIR_RETURN_IF_ERROR(field.is_vector
                                  ? WriteVector(field, *value, name, fields)
                                  : WriteField(field, *value, name, fields));
    } else if (field.role != Role::kData && !field.is_vector) {
      return Invalid("the field ", Quote(name), " is missing");
    }
  }
  return absl::OkStatus();
}

absl::Status TableWriter::WriteNotes(
    const Notes& notes, std::initializer_list<std::string_view> others) {
  GRAPHIR_ASSIGN_OR_RETURN(const Fields fields,
                           ParseFormatFields(notes, others));
  if (fields.empty()) return absl::OkStatus();
  PendingFields pending(fields);
  GRAPHIR_RETURN_IF_ERROR(Write(pending, ""));
  return pending.CheckEmpty(output_);
}

absl::StatusOr<TableOffset> TableWriter::WriteTable(const TableInfo& info,
                                                    PendingFields& fields,
                                                    const std::string& prefix) {
  TableWriter table(output_, info);
  GRAPHIR_RETURN_IF_ERROR(table.Write(fields, prefix));
  return table.Finish();
}

absl::Status TableWriter::WriteField(const FieldInfo& field,
                                     const Attribute& value,
                                     const std::string& name,
                                     PendingFields& fields) {
  if (field.type != reflection::String && field.type != reflection::Union) {
    GRAPHIR_ASSIGN_OR_RETURN(const uint64_t bits, BitsOf(field, value, name));
    scalars_.push_back({field.offset, field.width(), bits});
    return absl::OkStatus();
  }
  const auto* text = value.get_if<std::string>();
  if (!text) return BadFieldValue(name, value);
  if (field.type == reflection::String) {
    SetString(field.name, *text);
    return absl::OkStatus();
  }
  const Choice* member = field.choices->Find(*text);
  if (!member) return output_.Lacks(absl::StrCat(name, " = ", Quote(*text)));
  GRAPHIR_ASSIGN_OR_RETURN(const TableOffset table,
                           WriteTable(*member->table, fields, name + "."));
  SetMember(field, *text, table);
  return absl::OkStatus();
}

absl::Status TableWriter::WriteVector(const FieldInfo& field,
                                      const Attribute& value,
                                      const std::string& name,
                                      PendingFields& fields) {
  if (field.table) {
    const auto* count = value.get_if<int64_t>();
    if (!count || *count < 0 || *count > kMostTables)
      return BadFieldValue(name, value);
    std::vector<TableOffset> tables(*count);
    for (size_t i = 0; i < tables.size(); ++i) {
      GRAPHIR_ASSIGN_OR_RETURN(
          tables[i],
          WriteTable(*field.table, fields, absl::StrCat(name, ".", i, ".")));
    }
    SetVector(field.name, tables);
    return absl::OkStatus();
  }
  if (field.type == reflection::UByte) {
    const auto* bytes = value.get_if<Tensor>();
    if (!bytes || bytes->element_type() != ElementType::kU8)
      return BadFieldValue(name, value);
    SetData(field.name, bytes->buffer());
    return absl::OkStatus();
  }
  const auto items = ItemsOf<int64_t, float, FunctionRef>(value);
  if (!items) return BadFieldValue(name, value);
  uint8_t* data = nullptr;
  SetOffset(field, output_.file.flat().CreateUninitializedVector(
                       items->size(), field.width(), field.width(), &data));
  for (const Attribute& item : *items) {
    GRAPHIR_ASSIGN_OR_RETURN(const uint64_t bits, BitsOf(field, item, name));
    std::memcpy(data, &bits, field.width());
    data += field.width();
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> TableWriter::BitsOf(const FieldInfo& field,
                                             const Attribute& value,
                                             const std::string& name) const {
  const auto* number = value.get_if<int64_t>();
  if (field.role == Role::kSubgraph) {
    const auto* callee = value.get_if<FunctionRef>();
    if (!callee) return BadFieldValue(name, value);
    return output_.subgraph_indices.at(callee->op);
  }
  if (field.role == Role::kTensor && number && *number != -1) {
    const auto it = output_.tensor_indices.find(*number);
    if (it == output_.tensor_indices.end()) return BadFieldValue(name, value);
    return it->second;
  }
  if (const auto* real = value.get_if<float>();
      field.type == reflection::Float && (real || number)) {
    return std::bit_cast<uint32_t>(real ? *real : static_cast<float>(*number));
  }
  if (const auto* text = value.get_if<std::string>(); text && field.choices) {
    const Choice* choice = field.choices->Find(*text);
    if (!choice) return output_.Lacks(absl::StrCat(name, " = ", Quote(*text)));
    return choice->number;
  }
  if (!number || !Holds(field, *number) || (field.choices && !field.is_vector))
    return BadFieldValue(name, value);
  return *number;
}

void TableWriter::SetNumber(std::string_view field, int64_t number) {
  const FieldInfo& info = info_.field(field);
  if (number == info.default_integer) return;
  scalars_.push_back(
      {info.offset, info.width(), static_cast<uint64_t>(number)});
}

void TableWriter::SetString(std::string_view field, std::string_view text) {
  SetOffset(info_.field(field), output_.file.flat().CreateString(text).o);
}

void TableWriter::SetOffset(const FieldInfo& field,
                            flatbuffers::uoffset_t offset) {
  offsets_.emplace_back(field.offset, offset);
}

bool TableWriter::SetMember(const FieldInfo& field, std::string_view member,
                            TableOffset table) {
  const Choice* choice = field.choices->Find(member);
  if (!choice ||
      std::ranges::count(scalars_, field.tag_offset(), &Scalar::field) > 0)
    return false;
  scalars_.push_back(
      {field.tag_offset(), 1, static_cast<uint64_t>(choice->number)});
  SetOffset(field, table.o);
  return true;
}

void TableWriter::SetData(std::string_view field, Buffer data) {
  vectors_.emplace_back(info_.field(field).offset, std::move(data));
}

void TableWriter::SetOutsideData(std::string_view offset, std::string_view size,
                                 Buffer data) {
  SetNumber(size, static_cast<int64_t>(data.size()));
  outside_.emplace_back(info_.field(offset).offset, std::move(data));
}

TableOffset TableWriter::Finish() {
  flatbuffers::FlatBufferBuilder& flat = output_.file.flat();
  const flatbuffers::uoffset_t start = flat.StartTable();
  for (auto& [field, data] : outside_)
    output_.file.AddOffsetField(field, std::move(data));
  for (auto& [field, data] : vectors_)
    output_.file.AddVectorField(field, std::move(data));
  for (const auto& [field, offset] : offsets_)
    flat.AddOffset(field, TableOffset(offset));
  std::ranges::stable_sort(scalars_, std::greater(), &Scalar::width);
  for (const auto& [field, width, bits] : scalars_) {
    if (width == sizeof(uint64_t)) flat.AddElement<uint64_t>(field, bits);
    if (width == sizeof(uint32_t)) flat.AddElement<uint32_t>(field, bits);
    if (width == sizeof(uint16_t)) flat.AddElement<uint16_t>(field, bits);
    if (width == sizeof(uint8_t)) flat.AddElement<uint8_t>(field, bits);
  }
  return flat.EndTable(start);
}

}  // namespace graphir::circle
