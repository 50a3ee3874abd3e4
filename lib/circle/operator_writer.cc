#include "lib/circle/operator_writer.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::circle {
namespace {

absl::Status WriteOptions(std::string_view name, const Choice& builtin,
                          Unwritten& attributes, Output& output,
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
  Unwritten attributes(node.attributes());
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
