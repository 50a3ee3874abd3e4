#include "lib/circle/record_writer.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/circle/validation.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::circle {
namespace {

absl::StatusOr<ElementType> WriteElementType(const Value& value,
                                             const Output& output,
                                             TableWriter& table) {
  const Type& type =
      value.initializer() ? value.initializer()->type() : StatedType(value);
  if (!type.is_known()) return Invalid("its type is not known; declare it");
  std::optional<std::string_view> name = TensorTypeOf(type.element_type());
  if (const std::string* carried = value.notes().FindFormatField(kTypeKey))
    name = *carried;
  const Choice* choice =
      name ? output.schema.enumeration("TensorType").Find(*name) : nullptr;
  if (!choice || !type.is_tensor()) {
    return output.Lacks(
        absl::StrCat("the type ", name ? std::string(*name) : type.ToString()));
  }
  table.SetNumber("type", choice->number);
  return ElementTypeOf(choice->name);
}

absl::Status CheckScalesOf(const Value& value, std::span<const int32_t> shape) {
  if (!value.notes().FindFormatField("circle.quantization.scale"))
    return absl::OkStatus();
  GRAPHIR_ASSIGN_OR_RETURN(
      Fields parsed, ParseFormatFields(value.notes(), {kTypeKey, kIdKey}));
  const Attributes fields(std::move(parsed));
  const auto* scales = fields.Get<std::vector<float>>("quantization.scale");
  const auto* axis = fields.Get<int64_t>("quantization.quantized_dimension");
  return CheckScales(scales ? scales->size() : 0, axis ? *axis : 0, shape);
}

absl::StatusOr<std::vector<int64_t>> WriteShape(const Value& value,
                                                const Output& output,
                                                TableWriter& table) {
  const Type& stated = StatedType(value);
  const Type& known =
      value.initializer() ? value.initializer()->type() : stated;
  std::vector<int32_t> shape;
  std::vector<int32_t> signature;
  for (const Dim& dim : known.dims()) {
    const size_t axis = shape.size();
    if (dim.is_static() && !std::in_range<int32_t>(dim.size())) {
      return output.Lacks(absl::StrCat("the size ", dim.size()));
    }
    shape.push_back(dim.is_static() ? static_cast<int32_t>(dim.size())
                                    : DenotedSize(known.dim_denotation(axis)));
    const bool is_open =
        stated.rank() == known.rank() && !stated.dims()[axis].is_static();
    signature.push_back(is_open ? -1 : shape.back());
  }
  GRAPHIR_RETURN_IF_ERROR(CheckScalesOf(value, shape));
  table.SetVector("shape", shape);
  if (signature != shape) table.SetVector("shape_signature", signature);
  if (known.rank() &&
      !value.graph().module().attributes().Find(kRanksUnstated)) {
    table.SetNumber("has_rank", 1);
  }
  return std::vector<int64_t>(shape.begin(), shape.end());
}

// False for a variable, a tensor whose data is in another file, and the scratch
// memory of custom operators.
bool NeedsData(const Value& stored) {
  if (stored.notes().FindFormatField("circle.is_variable") ||
      stored.notes().FindFormatField("circle.external_buffer"))
    return false;
  for (const Use& use : stored.uses()) {
    if (!use.user() || use.user()->op().domain() != kCustomDomain) return true;
  }
  return false;
}

bool HasEncodedData(const Value& value) {
  return std::ranges::any_of(
      value.notes().format_fields, [](const auto& field) {
        return field.first.starts_with("circle.sparsity.") ||
               field.first.starts_with("circle.compression_type");
      });
}

absl::StatusOr<Buffer> DataOf(const Value& value, const Output& output) {
  if (value.sparse_initializer())
    return output.Lacks("sparse data in ONNX's form");
  const Tensor* data = value.initializer();
  if (const Node* node = value.producer(); node && node->op() == kStored) {
    data = node->attributes().Get<Tensor>(kStoredData);
    if ((!data || data->num_elements() == 0) && NeedsData(value))
      return Invalid("it is read, but has no data and is never written");
  }
  if (data && data->element_type() == ElementType::kString) {
    return Invalid("strings must be encoded, as the data of ",
                   kStored.ToString());
  }
  return data ? data->buffer() : Buffer();
}

absl::Status WriteOptions(std::string_view name, const Choice& builtin,
                          PendingFields& attributes, Output& output,
                          TableWriter& table) {
  for (const FieldInfo& field : output.schema.table("Operator").fields) {
    const Choice* member =
        field.type == reflection::Union ? field.choices->Find(name) : nullptr;
    if (!member) continue;
    TableWriter options(output, *member->table);
    GRAPHIR_RETURN_IF_ERROR(options.Write(
        attributes,
        member->table == builtin.table ? "" : absl::StrCat(name, ".")));
    if (table.SetMember(field, name, options.Finish())) return absl::OkStatus();
  }
  return output.Lacks(absl::StrCat("the options ", Quote(name)));
}

absl::Status WriteCustomOptions(const Attribute* value, const Output& output,
                                TableWriter& table) {
  if (!value) return absl::OkStatus();
  const auto* bytes = value->get_if<Tensor>();
  if (!bytes || bytes->element_type() != ElementType::kU8) {
    return Invalid("its ", kCustomOptions, " must be a tensor of u8");
  }
  if (output.outside) {
    table.SetOutsideData("large_custom_options_offset",
                         "large_custom_options_size", bytes->buffer());
  } else {
    table.SetData(kCustomOptions, bytes->buffer());
  }
  return absl::OkStatus();
}

absl::Status WriteOperands(Operands& operands,
                           const Attribute* num_intermediates,
                           TableWriter& table) {
  std::vector<int32_t>& outputs = operands.outputs;
  if (num_intermediates) {
    const auto* count = num_intermediates->get_if<int64_t>();
    if (!count || *count < 0 || *count > std::ssize(outputs)) {
      return Invalid("its ", kNumIntermediates,
                     " must be a count of its outputs");
    }
    table.SetVector("intermediates",
                    std::vector(outputs.end() - *count, outputs.end()));
    outputs.resize(outputs.size() - *count);
  }
  table.SetVector("inputs", operands.inputs);
  table.SetVector("outputs", outputs);
  return absl::OkStatus();
}

}  // namespace

const Type& StatedType(const Value& value) {
  return value.declared_type().is_known() ? value.declared_type()
                                          : value.type();
}

absl::StatusOr<TableOffset> WriteTensor(const Value& value,
                                        std::string_view name, Output& output,
                                        ModelTables& tables) {
  TableWriter table(output, "Tensor");
  GRAPHIR_ASSIGN_OR_RETURN(const ElementType element,
                           WriteElementType(value, output, table));
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<int64_t> shape,
                           WriteShape(value, output, table));
  GRAPHIR_RETURN_IF_ERROR(table.WriteNotes(value.notes(), {kTypeKey, kIdKey}));
  GRAPHIR_ASSIGN_OR_RETURN(const Buffer data, DataOf(value, output));
  if (data.size() > 0 && BitWidth(element) > 0 && !HasEncodedData(value)) {
    GRAPHIR_RETURN_IF_ERROR(
        Tensor::FromBytes(element, std::move(shape), data).status());
  }
  GRAPHIR_ASSIGN_OR_RETURN(const int64_t buffer, tables.AddWeights(data));
  table.SetNumber("buffer", buffer);
  table.SetString("name", name);
  return table.Finish();
}

absl::StatusOr<const Choice*> BuiltinOf(const Node& node,
                                        const Output& output) {
  const Op op = node.op();
  const EnumInfo& builtins = output.schema.enumeration("BuiltinOperator");
  const Choice* builtin = nullptr;
  if (op.domain() == kCustomDomain) builtin = builtins.Find("CUSTOM");
  if (op.domain() == kDomain) builtin = builtins.Find(op.name());
  if (builtin && !node.graph().module().FindFunction(op)) return builtin;
  return output.Lacks(absl::StrCat("the operator ", op.ToString()));
}

absl::StatusOr<TableOffset> WriteOperator(const Node& node, Operands operands,
                                          Output& output, ModelTables& tables) {
  GRAPHIR_ASSIGN_OR_RETURN(const Choice* builtin, BuiltinOf(node, output));
  GRAPHIR_ASSIGN_OR_RETURN(const std::optional<int32_t> version,
                           FindNumber(node.notes(), kVersionKey));
  TableWriter table(output, "Operator");
  table.SetNumber("opcode_index",
                  tables.AddCode(node.op(), *builtin, version.value_or(1)));

  const TableInfo* usual = DefaultOptions(*builtin, node.attributes());
  std::string_view names = usual ? usual->name : "";
  if (const std::string* stated = node.notes().FindFormatField(kOptionsKey))
    names = *stated;
  PendingFields attributes(node.attributes());
  for (const std::string_view name :
       absl::StrSplit(names, ' ', absl::SkipEmpty())) {
    GRAPHIR_RETURN_IF_ERROR(
        WriteOptions(name, *builtin, attributes, output, table));
  }
  GRAPHIR_RETURN_IF_ERROR(
      WriteCustomOptions(attributes.Take(kCustomOptions), output, table));
  GRAPHIR_RETURN_IF_ERROR(
      WriteOperands(operands, attributes.Take(kNumIntermediates), table));
  GRAPHIR_RETURN_IF_ERROR(attributes.CheckEmpty(output));
  GRAPHIR_RETURN_IF_ERROR(
      table.WriteNotes(node.notes(), {kVersionKey, kOptionsKey}));
  return table.Finish();
}

}  // namespace graphir::circle
