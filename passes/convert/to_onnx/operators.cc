#include "passes/convert/to_onnx/operators.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "graphir/ops/circle.h"
#include "lib/support/hash_tables.h"

namespace graphir::to_onnx {
namespace {

constexpr std::pair<std::string_view, Operators (*)()> kGroups[] = {
    {"Elementwise", ElementwiseOperators}, {"Layers", LayerOperators},
    {"State", RecurrentOperators},         {"Images", WindowOperators},
    {"Reductions", ReductionOperators},    {"Shapes", ShapeOperators},
    {"Slices and pads", SliceOperators},   {"Indexing", IndexingOperators},
    {"Control flow", ControlFlowOperators}};

Op OpNamed(std::string_view name) {
  const bool is_custom = absl::ConsumePrefix(&name, "custom.");
  return {is_custom ? circle::kCustomDomain : circle::kDomain, name};
}

}  // namespace

const Operator* FindOperator(Op op) {
  using Table = HashMap<Op, const Operator*>;
  static const absl::NoDestructor<Table> kTable([] {
    Table table;
    for (const auto& [title, operators] : kGroups) {
      for (const Operator& each : operators())
        table.emplace(OpNamed(each.name), &each);
    }
    return table;
  }());
  const auto found = kTable->find(op);
  return found == kTable->end() ? nullptr : found->second;
}

std::string OperatorsAsMarkdown() {
  const auto spell = [](std::string* out, const Operator& each) {
    absl::StrAppend(out, "`", each.name, "` (", each.becomes, ")");
  };
  std::string table =
      "| Group | Operators, and what they become |\n|---|---|\n";
  for (const auto& [title, operators] : kGroups) {
    absl::StrAppend(&table, "| ", title, " | ",
                    absl::StrJoin(operators(), ", ", spell), " |\n");
  }
  return table;
}

}  // namespace graphir::to_onnx
