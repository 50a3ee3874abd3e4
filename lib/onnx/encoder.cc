#include "lib/onnx/encoder.h"

#include <variant>

#include "lib/onnx/conventions.h"
#include "lib/onnx/proto_arena.h"
#include "lib/onnx/type_proto.h"
#include "lib/support/errors.h"
#include "lib/support/overloaded.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

}  // namespace

void Encoder::EncodeTensor(const Tensor& tensor, std::string_view name) {
  for (const int64_t size : tensor.dims()) {
    out_.Int(TensorProto::kDimsFieldNumber, size);
  }
  out_.Int(TensorProto::kDataTypeFieldNumber,
           static_cast<int>(tensor.element_type()));
  for (const std::string& text : tensor.strings()) {
    out_.Bytes(TensorProto::kStringDataFieldNumber, text);
  }
  const std::string* own_name = tensor.notes().FindFormatField(kTensorNameKey);
  out_.BytesUnlessEmpty(TensorProto::kNameFieldNumber,
                        name.empty() && own_name ? *own_name : name);
  if (layout_ && layout_->Takes(tensor)) {
    constexpr int kField = TensorProto::kExternalDataFieldNumber;
    WriteEntry(kField, "location", layout_->location());
    WriteEntry(kField, "offset", absl::StrCat(layout_->Place(tensor.buffer())));
    WriteEntry(kField, "length", absl::StrCat(tensor.bytes().size()));
    out_.Int(TensorProto::kDataLocationFieldNumber, TensorProto::EXTERNAL);
  } else if (tensor.element_type() != ElementType::kString) {
    out_.Shared(TensorProto::kRawDataFieldNumber, tensor.buffer());
  }
  EncodeNotes<TensorProto>(tensor.notes());
}

void Encoder::EncodeSparseTensor(const SparseTensor& tensor,
                                 std::string_view name) {
  using Proto = onnx::SparseTensorProto;
  // ONNX's own loader does not look for these in side files.
  Encoder inline_only(out_);
  out_.Message(Proto::kValuesFieldNumber,
               [&] { inline_only.EncodeTensor(tensor.values, name); });
  out_.Message(Proto::kIndicesFieldNumber,
               [&] { inline_only.EncodeTensor(tensor.indices); });
  for (const int64_t size : tensor.dims)
    out_.Int(Proto::kDimsFieldNumber, size);
  Fail(inline_only.status());
}

void Encoder::EncodeValueInfo(std::string_view name, const Type& type,
                              const Notes& notes) {
  using Proto = onnx::ValueInfoProto;
  out_.Bytes(Proto::kNameFieldNumber, name);
  if (type != Type()) WriteType(Proto::kTypeFieldNumber, type);
  EncodeNotes<Proto>(notes);
}

void Encoder::EncodeAttribute(const NamedAttribute& attribute,
                              GraphEncoder encode_graph) {
  const auto* parameter = attribute.value.get_if<ParameterRef>();
  const AttributeKind kind =
      parameter ? parameter->kind : attribute.value.kind();
  if (kind == AttributeKind::kParameter) {
    return Fail(Invalid("parameter ", parameter->name, " has no kind"));
  }
  if (kind == AttributeKind::kFunction || kind == AttributeKind::kFunctions) {
    return Fail(Invalid("attribute ", Quote(attribute.name),
                        " refers to a function, which ONNX cannot hold"));
  }
  const AttributeCoding coding = kAttributeCodings[static_cast<size_t>(kind)];
  const int field = coding.field;
  const Overloaded write{
      [&](int64_t number) { out_.Int(field, number); },
      [&](float number) { out_.Float(field, number); },
      [&](const std::string& text) { out_.Bytes(field, text); },
      [&](const Tensor& t) { out_.Message(field, [&] { EncodeTensor(t); }); },
      [&](const SparseTensor& t) {
        out_.Message(field, [&] { EncodeSparseTensor(t); });
      },
      [&](const Type& type) { WriteType(field, type); },
      [&](const Graph* g) { out_.Message(field, [&] { encode_graph(*g); }); },
      [](const FunctionRef&) {},
      [&](const ParameterRef& ref) {
        out_.Bytes(AttributeProto::kRefAttrNameFieldNumber, ref.name);
      }};
  out_.Bytes(AttributeProto::kNameFieldNumber, attribute.name);
  std::visit(Overloaded{[&]<typename T>(const std::vector<T>& list) {
                          for (const T& item : list) write(item);
                        },
                        [&](const auto& single) { write(single); }},
             attribute.value.variant());
  out_.BytesUnlessEmpty(AttributeProto::kDocStringFieldNumber, attribute.doc);
  out_.Int(AttributeProto::kTypeFieldNumber, coding.type);
}

void Encoder::EncodeNotes(const Notes& notes, int doc_field, int metadata_field,
                          bool (*parses)(const std::string&)) {
  out_.BytesUnlessEmpty(doc_field, notes.doc);
  for (const auto& [key, value] : notes.metadata) {
    WriteEntry(metadata_field, key, value);
  }
  for (const auto& [key, fields] : notes.format_fields) {
    if (key != kOtherFieldsKey && key != kTrainingKey) continue;
    // They may have been through a text editor.
    WireSource source{Buffer(fields, nullptr)};
    for (WireReader in(fields, source); in.Next();) out_.Raw(in.whole());
    if (source.damaged || !parses(fields))
      Fail(Invalid("a format field \"", key, "\" is damaged"));
  }
}

void Encoder::WriteEntry(int field, std::string_view key,
                         std::string_view value) {
  using Proto = onnx::StringStringEntryProto;
  out_.Message(field, [&] {
    out_.Bytes(Proto::kKeyFieldNumber, key);
    out_.Bytes(Proto::kValueFieldNumber, value);
  });
}

void Encoder::WriteType(int field, const Type& type) {
  if (type != last_type_) {
    ProtoArena arena;
    auto& proto = arena.New<onnx::TypeProto>();
    TypeToProto(type, proto);
    last_type_bytes_ = proto.SerializeAsString();
    last_type_ = type;
  }
  out_.Bytes(field, last_type_bytes_);
}

}  // namespace graphir
