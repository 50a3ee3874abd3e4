#include "lib/circle/record_reader.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/circle/validation.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::circle {
namespace {

absl::StatusOr<Type> TypeOf(const fb::Tensor& tensor, ElementType element) {
  const std::span<const int32_t> shape = Items(tensor.shape());
  std::span<const int32_t> signature = Items(tensor.shape_signature());
  if (signature.empty()) signature = shape;
  const auto fits = [](int32_t size, int32_t stated) {
    return size >= -1 && (stated == size || stated == -1);
  };
  if (!std::ranges::equal(shape, signature, fits)) {
    return Invalid("its shape [", absl::StrJoin(shape, ", "),
                   "] is invalid, or contradicts its shape_signature [",
                   absl::StrJoin(signature, ", "), "]");
  }
  std::vector<Dim> dims(shape.begin(), shape.end());
  std::vector<std::string> denotations;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (signature[axis] != -1) continue;
    dims[axis] = Dim();
    denotations.resize(dims.size());
    denotations[axis] = DenoteSize(shape[axis]);
  }
  const Type type = Type::Tensor(element, std::move(dims));
  return denotations.empty() ? type
                             : type.WithDenotations("", std::move(denotations));
}

// Converters give most tensors an empty table of parameters.
bool IsEmptyQuantization(const NamedAttribute& field) {
  return field.name.starts_with("quantization.") &&
         (field.value == Attribute(std::vector<float>()) ||
          field.value == Attribute(std::vector<int64_t>()));
}

absl::Status CheckQuantization(const fb::Tensor& tensor) {
  const fb::QuantizationParameters* parameters = tensor.quantization();
  if (!parameters) return absl::OkStatus();
  return CheckScales(SizeOf(parameters->scale()),
                     parameters->quantized_dimension(), Items(tensor.shape()));
}

absl::StatusOr<TensorRecord> ReadTensor(ModelReader& reader,
                                        const fb::Tensor& tensor,
                                        bool may_be_unranked,
                                        std::vector<int64_t>& named) {
  const Schema& schema = reader.schema();
  const auto number = static_cast<int64_t>(tensor.type());
  const Choice* type = schema.enumeration("TensorType").Find(number);
  if (!type) return schema.Undefined("its type is", number);
  const ElementType element = ElementTypeOf(type->name);
  GRAPHIR_RETURN_IF_ERROR(CheckQuantization(tensor));
  Record rest;
  GRAPHIR_RETURN_IF_ERROR(
      reader.Read(schema.table("Tensor"), &tensor, "", rest));
  std::erase_if(rest.fields, IsEmptyQuantization);
  named.insert(named.end(), rest.tensors.begin(), rest.tensors.end());
  const auto has = [&](std::string_view prefix) {
    return std::ranges::any_of(rest.fields, [&](const NamedAttribute& field) {
      return field.name.starts_with(prefix);
    });
  };

  TensorRecord record{.name = flatbuffers::GetString(tensor.name()),
                      .is_variable = tensor.is_variable(),
                      .is_external = has("external_buffer")};
  if (element == ElementType::kUnknown)
    record.notes.format_fields.emplace_back(kTypeKey, type->name);
  AddFormatFields(rest.fields, record.notes);
  GRAPHIR_ASSIGN_OR_RETURN(record.type, TypeOf(tensor, element));
  GRAPHIR_ASSIGN_OR_RETURN(Buffer data, reader.BufferAt(tensor.buffer()));
  // LiteRT would ignore the data, so it must not pass for a constant.
  if (tensor.buffer() == 0 && data.size() > 0)
    return Invalid("it names buffer 0, which must be empty but holds data");
  const std::span<const int32_t> shape = Items(tensor.shape());
  if (data.size() == 0) {
    if (shape.empty() && !tensor.has_rank() && may_be_unranked)
      record.type = Type::UnrankedTensor(element);
  } else if (BitWidth(element) == 0 || has("sparsity.") ||
             has("compression_type")) {
    record.encoded = BytesTensor(std::move(data));
  } else {
    GRAPHIR_ASSIGN_OR_RETURN(
        record.elements,
        Tensor::FromBytes(element, {shape.begin(), shape.end()},
                          std::move(data)));
  }
  return record;
}

// An operator code has an 8-bit and a 32-bit field, and TFLite takes the
// larger. That rule would read Circle's own codes, which are negative, as ADD
// (0) in an old file that lacks the 32-bit field.
int64_t NumberOf(const fb::OperatorCode& code, CircleFormat format) {
  const int64_t narrow =
      code.deprecated_builtin_code();  // NOLINT(bugprone-signed-char-misuse)
  const auto wide = static_cast<int64_t>(code.builtin_code());
  if (format == CircleFormat::kTflite && narrow >= 0)
    return std::max(narrow, wide);
  return narrow == kWideCode ? wide : narrow;
}

}  // namespace

EmptyShapes EmptyShapesOf(const fb::Model& model) {
  EmptyShapes meaning = EmptyShapes::kScalar;
  for (const fb::SubGraph* subgraph : *model.subgraphs()) {
    for (const fb::Tensor& tensor : Items(subgraph->tensors())) {
      if (tensor.has_rank()) return EmptyShapes::kUnranked;
      if (std::ranges::count(Items(tensor.shape_signature()), -1) > 0)
        meaning = EmptyShapes::kEither;
    }
  }
  return meaning;
}

absl::StatusOr<std::vector<TensorRecord>> ReadTensors(
    ModelReader& reader, const fb::SubGraph& subgraph,
    EmptyShapes empty_shapes) {
  const size_t count = SizeOf(subgraph.tensors());
  std::vector<bool> may_be_unranked(count,
                                    empty_shapes != EmptyShapes::kScalar);
  for (const int32_t index : Items(subgraph.inputs())) {
    GRAPHIR_RETURN_IF_ERROR(
        Within(CheckIndex("tensor", index, count), "inputs"));
    may_be_unranked[index] = empty_shapes == EmptyShapes::kUnranked;
  }
  std::vector<TensorRecord> records;
  records.reserve(count);
  std::vector<int64_t> named;
  for (size_t i = 0; i < count; ++i) {
    const fb::Tensor& tensor = *subgraph.tensors()->Get(i);
    absl::StatusOr<TensorRecord> record =
        ReadTensor(reader, tensor, may_be_unranked[i], named);
    if (!record.ok()) {
      return Within(
          record.status(),
          DescribeTensor(i, flatbuffers::GetStringView(tensor.name())));
    }
    records.push_back(*std::move(record));
  }
  for (const int64_t index : named) {
    GRAPHIR_RETURN_IF_ERROR(
        Within(CheckIndex("tensor", index, count), "quantisation details"));
    records[index].is_referenced = true;
  }
  return records;
}

std::string DescribeTensor(size_t index, std::string_view name) {
  return absl::StrCat("tensor ", index, name.empty() ? "" : " " + Quote(name));
}

absl::StatusOr<OperatorRecord> ReadOperator(ModelReader& reader,
                                            const fb::Operator& source) {
  const Schema& schema = reader.schema();
  const auto* codes = reader.model().operator_codes();
  GRAPHIR_RETURN_IF_ERROR(
      CheckIndex("operator code", source.opcode_index(), SizeOf(codes)));
  const fb::OperatorCode& code = *codes->Get(source.opcode_index());
  const int64_t number = NumberOf(code, schema.format());
  const Choice* builtin = schema.enumeration("BuiltinOperator").Find(number);
  if (!builtin) return schema.Undefined("its operator code is", number);
  OperatorRecord record{
      builtin->name == "CUSTOM"
          ? Op(kCustomDomain, flatbuffers::GetStringView(code.custom_code()))
          : Op(kDomain, builtin->name)};

  const TableInfo& info = schema.table("Operator");
  Record options;
  std::vector<std::string_view> tables;
  for (const FieldInfo& field : info.fields) {
    if (field.type != reflection::Union) continue;
    const Member member = MemberOf(&source, field);
    if (!member.info) continue;
    tables.push_back(member.info->name);
    // Runtimes ignore the options of another operator, so they must not pass
    // for this one's.
    const std::string prefix = member.info == builtin->table
                                   ? ""
                                   : absl::StrCat(member.info->name, ".");
    GRAPHIR_RETURN_IF_ERROR(
        reader.Read(*member.info, member.table, prefix, options));
  }
  record.attributes = Attributes(std::move(options.fields));
  GRAPHIR_ASSIGN_OR_RETURN(
      Buffer custom,
      reader.Data(source.custom_options(), source.large_custom_options_offset(),
                  source.large_custom_options_size()));
  if (custom.size() > 0)
    record.attributes.Set(kCustomOptions, BytesTensor(std::move(custom)));
  if (const size_t count = SizeOf(source.intermediates()))
    record.attributes.Set(kNumIntermediates, count);

  if (code.version() != 1)
    record.notes.format_fields.emplace_back(kVersionKey,
                                            absl::StrCat(code.version()));
  const TableInfo* expected = DefaultOptions(*builtin, record.attributes);
  if (const std::string found = absl::StrJoin(tables, " ");
      found != (expected ? expected->name : "")) {
    record.notes.format_fields.emplace_back(kOptionsKey, found);
  }
  Record rest;
  GRAPHIR_RETURN_IF_ERROR(reader.Read(info, &source, "", rest));
  std::erase_if(rest.fields, [](const NamedAttribute& field) {
    return field.value == Attribute(std::vector<int64_t>());
  });
  AddFormatFields(rest.fields, record.notes);
  return record;
}

}  // namespace graphir::circle
