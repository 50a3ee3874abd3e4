#include "lib/circle/schema.h"

#include <algorithm>
#include <optional>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "circle_bfbs_generated.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

constexpr const char* kCircleIdentifier = "CIR0";
constexpr const char* kTfliteIdentifier = "TFL3";

}  // namespace

std::string_view ToString(CircleFormat format) {
  return format == CircleFormat::kCircle ? "Circle" : "TFLite";
}

std::optional<CircleFormat> IdentifyCircle(std::string_view bytes) {
  bytes.remove_prefix(std::min(bytes.size(), sizeof(flatbuffers::uoffset_t)));
  if (bytes.starts_with(kCircleIdentifier)) return CircleFormat::kCircle;
  if (bytes.starts_with(kTfliteIdentifier)) return CircleFormat::kTflite;
  return std::nullopt;
}

namespace circle {
namespace {

std::string_view Unqualified(const flatbuffers::String* name) {
  const std::string_view text = name->string_view();
  return text.substr(text.rfind('.') + 1);
}

// The text of an attribute of a field or value in the schema.
std::optional<std::string_view> SchemaAttribute(const auto& item,
                                                const char* key) {
  const reflection::KeyValue* mark =
      item.attributes() ? item.attributes()->LookupByKey(key) : nullptr;
  if (!mark) return std::nullopt;
  return flatbuffers::GetStringView(mark->value());
}

// Nothing if the format lacks the item.
std::optional<int64_t> NumberIn(CircleFormat format, const auto& item,
                                int64_t number) {
  const bool is_circle = format == CircleFormat::kCircle;
  if (SchemaAttribute(item, is_circle ? "tflite_only" : "circle_only"))
    return std::nullopt;
  if (const auto other = SchemaAttribute(item, "tflite"); other && !is_circle) {
    GRAPHIR_CHECK(absl::SimpleAtoi(*other, &number));
  }
  return number;
}

FieldInfo::Role RoleOf(const reflection::Field& field) {
  using enum FieldInfo::Role;
  if (SchemaAttribute(field, "structural")) return kStructural;
  if (SchemaAttribute(field, "subgraph")) return kSubgraph;
  return SchemaAttribute(field, "tensor") ? kTensor : kData;
}

}  // namespace

void EnumInfo::Add(Choice choice) {
  by_name_.emplace(choice.name, choice);
  by_number_.emplace(choice.number, choice);
}

const Choice* EnumInfo::Find(std::string_view name) const {
  const auto it = by_name_.find(name);
  return it == by_name_.end() ? nullptr : &it->second;
}

const Choice* EnumInfo::Find(int64_t number) const {
  const auto it = by_number_.find(number);
  return it == by_number_.end() ? nullptr : &it->second;
}

const FieldInfo& TableInfo::field(std::string_view field_name) const {
  const auto it = std::ranges::find(fields, field_name, &FieldInfo::name);
  GRAPHIR_CHECK(it != fields.end());
  return *it;
}

const Schema& Schema::Of(CircleFormat format) {
  if (format == CircleFormat::kCircle) {
    static const absl::NoDestructor<Schema> kCircle(format);
    return *kCircle;
  }
  static const absl::NoDestructor<Schema> kTflite(format);
  return *kTflite;
}

Schema::Schema(CircleFormat format) : format_(format) {
  const reflection::Schema& source =
      *reflection::GetSchema(fb::ModelBinarySchema::data());
  const auto table_at = [&](int index) {
    return &tables_[Unqualified(source.objects()->Get(index)->name())];
  };
  for (const reflection::Enum* enumeration : *source.enums()) {
    EnumInfo& info = enums_[Unqualified(enumeration->name())];
    for (const reflection::EnumVal* value : *enumeration->values()) {
      const auto number = NumberIn(format, *value, value->value());
      if (!number || (enumeration->is_union() && number == 0)) continue;
      const TableInfo* table = nullptr;
      if (enumeration->is_union())
        table = table_at(value->union_type()->index());
      if (const auto options = SchemaAttribute(*value, "options"))
        table = &tables_[*options];
      info.Add({value->name()->string_view(), *number, table});
    }
  }
  for (const reflection::Object* object : *source.objects()) {
    TableInfo& info = tables_[Unqualified(object->name())];
    info.name = Unqualified(object->name());
    for (const reflection::Field* field : *object->fields()) {
      const reflection::Type& type = *field->type();
      const auto slot = NumberIn(format, *field, field->id());
      if (!slot || type.base_type() == reflection::UType) continue;
      const bool is_vector = type.base_type() == reflection::Vector;
      FieldInfo added{.name = field->name()->string_view(),
                      .offset = flatbuffers::FieldIndexToOffset(*slot),
                      .type = is_vector ? type.element() : type.base_type(),
                      .is_vector = is_vector,
                      .role = RoleOf(*field),
                      .default_integer = field->default_integer()};
      if (added.type == reflection::Obj) {
        added.table = table_at(type.index());
      } else if (type.index() >= 0) {
        added.choices =
            &enums_.at(Unqualified(source.enums()->Get(type.index())->name()));
      }
      info.fields.push_back(added);
    }
    std::ranges::sort(info.fields, {}, &FieldInfo::offset);
  }
}

const char* Schema::identifier() const {
  return format_ == CircleFormat::kCircle ? kCircleIdentifier
                                          : kTfliteIdentifier;
}

absl::Status Schema::Undefined(std::string_view what, int64_t number) const {
  return Invalid(what, " ", number, ", which ", ToString(format_),
                 " does not define");
}

}  // namespace circle
}  // namespace graphir
