#include "lib/circle/conventions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"
#include "lib/text/literal_parser.h"
#include "lib/text/literal_printer.h"

namespace graphir::circle {
namespace {

using enum ElementType;

constexpr std::string_view kFieldPrefix = "circle.";
constexpr std::string_view kSizePrefix = "size ";

constexpr std::pair<std::string_view, ElementType> kElementTypes[] = {
    {"FLOAT32", kF32},
    {"INT32", kI32},
    {"FLOAT16", kF16},
    {"FLOAT64", kF64},
    {"BFLOAT16", kBF16},
    {"FLOAT8_E4M3FN", kF8E4M3FN},
    {"FLOAT8_E5M2", kF8E5M2},
    {"INT2", kI2},
    {"INT4", kI4},
    {"INT8", kI8},
    {"INT16", kI16},
    {"INT64", kI64},
    {"UINT4", kU4},
    {"UINT8", kU8},
    {"UINT16", kU16},
    {"UINT32", kU32},
    {"UINT64", kU64},
    {"BOOL", kBool},
    {"STRING", kString},
    {"COMPLEX64", kC64},
    {"COMPLEX128", kC128},
};

bool StandsUnquoted(std::string_view text) {
  return !text.empty() && absl::ascii_isupper(text.front());
}

std::string FieldText(const Attribute& value) {
  const auto* string = value.get_if<std::string>();
  if (string && StandsUnquoted(*string)) return *string;
  std::string text;
  LiteralPrinter([&](std::string_view piece) { text += piece; }, true)
      .PrintAttribute(value, [](const Graph&) {});
  return text;
}

std::optional<Attribute> FieldValue(const std::string& text) {
  if (StandsUnquoted(text)) return text;
  return ParseAttributeValue(text);
}

absl::Status DamagedField(std::string_view key) {
  return Invalid("the format field ", Quote(key), " is damaged");
}

}  // namespace

Op SubgraphOp(size_t index) { return {"subgraph", absl::StrCat("g", index)}; }

ElementType ElementTypeOf(std::string_view tensor_type) {
  for (const auto& [name, element] : kElementTypes) {
    if (name == tensor_type) return element;
  }
  return kUnknown;
}

std::optional<std::string_view> TensorTypeOf(ElementType element) {
  for (const auto& [name, each] : kElementTypes) {
    if (each == element) return name;
  }
  return std::nullopt;
}

std::string DenoteSize(int32_t size) {
  return size == 1 ? "" : absl::StrCat(kSizePrefix, size);
}

int32_t DenotedSize(std::string_view denotation) {
  int32_t size = 1;
  return absl::ConsumePrefix(&denotation, kSizePrefix) &&
                 absl::SimpleAtoi(denotation, &size)
             ? size
             : 1;
}

const TableInfo* DefaultOptions(const Choice& builtin,
                                const Attributes& attributes) {
  const auto has_value = [&](const FieldInfo& field) {
    return (!field.is_vector && flatbuffers::IsScalar(field.type)) ||
           attributes.Find(field.name);
  };
  return builtin.table && std::ranges::any_of(builtin.table->fields, has_value)
             ? builtin.table
             : nullptr;
}

void AddFormatFields(const Fields& fields, Notes& notes) {
  for (const NamedAttribute& field : fields) {
    notes.format_fields.emplace_back(absl::StrCat(kFieldPrefix, field.name),
                                     FieldText(field.value));
  }
}

absl::StatusOr<Fields> ParseFormatFields(
    const Notes& notes, std::initializer_list<std::string_view> others) {
  Fields fields;
  for (const auto& [key, text] : notes.format_fields) {
    if (!key.starts_with(kFieldPrefix) || std::ranges::count(others, key) > 0)
      continue;
    std::optional<Attribute> value = FieldValue(text);
    if (!value) return DamagedField(key);
    fields.push_back({key.substr(kFieldPrefix.size()), *std::move(value)});
  }
  return fields;
}

absl::StatusOr<std::optional<int32_t>> FindNumber(const Notes& notes,
                                                  std::string_view key) {
  const std::string* text = notes.FindFormatField(key);
  if (!text) return std::optional<int32_t>();
  int32_t number = 0;
  if (!absl::SimpleAtoi(*text, &number)) return DamagedField(key);
  return std::optional(number);
}

Tensor BytesTensor(Buffer bytes) {
  const auto size = static_cast<int64_t>(bytes.size());
  return Tensor::FromBytes(kU8, {size}, std::move(bytes)).value();
}

}  // namespace graphir::circle
