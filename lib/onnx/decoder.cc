#include "lib/onnx/decoder.h"

#include <algorithm>
#include <bitset>
#include <type_traits>
#include <variant>
#include <vector>

#include "graphir/support/status.h"
#include "lib/onnx/conventions.h"
#include "lib/onnx/type_proto.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

using onnx::AttributeProto;

constexpr int kListOffset = static_cast<int>(AttributeKind::kInts);

template <typename Key>
std::optional<AttributeKind> KindWith(Key AttributeCoding::* key,
                                      int64_t value) {
  const auto* it = std::ranges::find(kAttributeCodings, value, key);
  if (it == std::end(kAttributeCodings)) return std::nullopt;
  return static_cast<AttributeKind>(it - std::begin(kAttributeCodings));
}

// Writers may leave out a number that is zero or a string that is empty.
absl::StatusOr<Attribute> OnlyItem(const Attribute& list) {
  return std::visit(
      []<typename List>(const List& items) -> absl::StatusOr<Attribute> {
        if constexpr (requires { typename List::value_type; } &&
                      !std::is_same_v<List, std::string>) {
          using Item = List::value_type;
          if (items.size() == 1) return Attribute(items.back());
          if constexpr (std::is_arithmetic_v<Item> ||
                        std::is_same_v<Item, std::string>) {
            return Attribute(items.empty() ? Item() : items.back());
          }
        }
        return Invalid("it must have one value");
      },
      list.variant());
}

}  // namespace

void Decoder::KeepField(const WireReader& in, Notes& notes) {
  Notes::Entries& fields = notes.format_fields;
  if (fields.empty() || fields.back().first != kOtherFieldsKey) {
    fields.emplace_back(kOtherFieldsKey, "");
  }
  fields.back().second += in.whole();
}

std::pair<std::string_view, std::string_view> DecodeEntry(WireReader in) {
  using Proto = onnx::StringStringEntryProto;
  std::pair<std::string_view, std::string_view> entry;
  while (in.Next()) {
    if (in.field() == Proto::kKeyFieldNumber) entry.first = in.Bytes();
    if (in.field() == Proto::kValueFieldNumber) entry.second = in.Bytes();
  }
  return entry;
}

absl::StatusOr<Type> Decoder::DecodeType(std::string_view message) {
  if (auto it = types_.find(message); it != types_.end()) return it->second;
  ProtoArena arena;
  GRAPHIR_ASSIGN_OR_RETURN(
      Type type, TypeFromProto(Parse<onnx::TypeProto>(message, arena)));
  types_.emplace(message, type);
  return type;
}

absl::StatusOr<ValueInfo> Decoder::DecodeValueInfo(std::string_view message) {
  using Proto = onnx::ValueInfoProto;
  ValueInfo info;
  std::string_view type_message;
  for (WireReader in = Read(message); in.Next();) {
    if (in.field() == Proto::kNameFieldNumber) {
      info.name = in.Bytes();
    } else if (in.field() == Proto::kTypeFieldNumber) {
      in.Message(type_message);
    } else {
      DecodeNote<Proto>(in, info.notes);
    }
  }
  absl::StatusOr<Type> type = DecodeType(type_message);
  if (!type.ok()) return Within(type.status(), "value ", Quote(info.name));
  info.type = *std::move(type);
  return info;
}

absl::StatusOr<Attribute> Decoder::DecodeList(std::string_view message,
                                              AttributeKind kind, int field,
                                              GraphDecoder decode_graph) {
  const auto each = [&](const auto& visit) {
    for (WireReader in = Read(message); in.Next();) {
      if (in.field() == field) visit(in);
    }
  };
  const auto messages = [&](const auto& decode) -> absl::StatusOr<Attribute> {
    std::vector<typename decltype(decode(message))::value_type> items;
    absl::Status status;
    each([&](WireReader& in) {
      if (!status.ok()) return;
      auto item = decode(in.Bytes());
      status = item.status();
      if (status.ok()) items.push_back(*std::move(item));
    });
    GRAPHIR_RETURN_IF_ERROR(status);
    return Attribute(std::move(items));
  };
  using Bytes = std::string_view;
  switch (kind) {
    case AttributeKind::kInts: {
      std::vector<int64_t> ints;
      each([&](WireReader& in) {
        in.ForEachInt([&](int64_t number) { ints.push_back(number); });
      });
      return Attribute(std::move(ints));
    }
    case AttributeKind::kFloats: {
      std::string bytes;
      each([&](WireReader& in) { bytes += in.FixedWidth(sizeof(float)); });
      std::vector<float> floats(bytes.size() / sizeof(float));
      std::ranges::copy(bytes, reinterpret_cast<char*>(floats.data()));
      return Attribute(std::move(floats));
    }
    case AttributeKind::kStrings:
      return messages([](Bytes b) { return absl::StatusOr<std::string>(b); });
    case AttributeKind::kTensors:
      return messages([&](Bytes b) { return DecodeTensor(b); });
    case AttributeKind::kSparseTensors:
      return messages([&](Bytes b) { return DecodeSparseTensor(b); });
    case AttributeKind::kTypes:
      return messages([&](Bytes b) { return DecodeType(b); });
    default:
      return messages(decode_graph);
  }
}

absl::StatusOr<NamedAttribute> Decoder::DecodeAttribute(
    std::string_view message, GraphDecoder decode_graph) {
  std::string_view name;
  std::string_view doc;
  std::string_view parameter;
  int64_t type = AttributeProto::UNDEFINED;
  // The kinds whose fields are set.
  std::bitset<std::size(kAttributeCodings)> present;
  std::optional<AttributeKind> kind;
  for (WireReader in = Read(message); in.Next();) {
    switch (in.field()) {
      case AttributeProto::kNameFieldNumber:
        name = in.Bytes();
        break;
      case AttributeProto::kDocStringFieldNumber:
        doc = in.Bytes();
        break;
      case AttributeProto::kRefAttrNameFieldNumber:
        parameter = in.Bytes();
        break;
      case AttributeProto::kTypeFieldNumber:
        type = in.Int();
        break;
      default:
        if (const auto held = KindWith(&AttributeCoding::field, in.field())) {
          present.set(static_cast<size_t>(*held));
          kind = kind.value_or(*held);
        }
    }
  }
  // The oldest files have no type, and go by the field that is set.
  if (type != AttributeProto::UNDEFINED) {
    kind = KindWith(&AttributeCoding::type, type);
  }
  if (!kind) return Invalid("attribute ", Quote(name), " has no known type");

  const int index = static_cast<int>(*kind);
  absl::StatusOr<Attribute> value =
      Attribute(ParameterRef{std::string(parameter), *kind});
  if (parameter.empty()) {
    // Otherwise the missing value would silently be read as zero or empty.
    if (present.any() && !present[index]) {
      return Invalid("attribute ", Quote(name), " is of type ", ToString(*kind),
                     ", but holds a value of another");
    }
    const bool single = index < kListOffset;
    value = DecodeList(
        message, static_cast<AttributeKind>(index + (single ? kListOffset : 0)),
        kAttributeCodings[index].field, decode_graph);
    if (single && value.ok()) value = OnlyItem(*value);
  }
  if (!value.ok()) return Within(value.status(), "attribute ", Quote(name));
  return NamedAttribute{std::string(name), *std::move(value), std::string(doc)};
}

}  // namespace graphir
