// Finds the obstacles that show without trying a rewrite.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "passes/common/calls.h"
#include "passes/convert/to_onnx/operators.h"
#include "passes/convert/to_onnx/steps.h"

namespace graphir::to_onnx {
namespace {

// Each call gets a copy of its subgraph, and nested calls multiply.
constexpr int kMostCallDepth = 24;
constexpr double kMostCopiesPerNode = 64;
constexpr double kSpareNodes = 100'000;

constexpr std::string_view kVariable =
    "a variable is shared, is used by a subgraph, changes its type or has no "
    "constant first value: export it as an input and an output";
constexpr std::string_view kVariableOperators[] = {
    "ASSIGN_VARIABLE", "READ_VARIABLE", "VAR_HANDLE"};

// By the start of a format field's key.
constexpr std::pair<std::string_view, std::string_view> kEncodings[] = {
    {"circle.is_variable", kVariable},
    {"circle.quantization.details",
     "tensors that are quantised in blocks or by a custom scheme are not "
     "converted: export the model with scales for tensors or channels"},
    {"circle.sparsity",
     "this sparse tensor is damaged or too large: export the model without "
     "sparsity"},
};

// Why `value` cannot be converted, or empty if it can.
std::string ObstacleIn(const Value& value) {
  for (const auto& [prefix, reason] : kEncodings) {
    for (const auto& [key, text] : value.notes().format_fields) {
      if (key.starts_with(prefix)) return std::string(reason);
    }
  }
  for (const auto& [key, text] : value.notes().format_fields) {
    if (key == "circle.type")
      return absl::StrCat("tensors of type ", text, " are not converted");
    if (key.starts_with("circle.") && !key.starts_with("circle.quantization."))
      return absl::StrCat("tensors with ", key, " are not converted");
  }
  const ElementType element = value.type().element_type();
  if (element == ElementType::kUnknown || element == ElementType::kBool ||
      IsInteger(element) || IsFloat(element))
    return "";
  return absl::StrCat("tensors of type ", ToString(element),
                      " are not converted");
}

// For an operator that is not converted.
std::string ObstacleIn(Op op) {
  const bool is_builtin = op.domain() == circle::kDomain;
  if (is_builtin && std::ranges::count(kVariableOperators, op.name()) > 0)
    return absl::StrCat(op.name(), " is not converted, as ", kVariable);
  return absl::StrCat(is_builtin ? "" : "the custom operator ", op.name(),
                      " has no ONNX equivalent");
}

void SurveyGraph(const Graph& graph, Obstacles& obstacles) {
  const auto is_obstacle = [&](const Value* value) {
    const std::string reason = value ? ObstacleIn(*value) : "";
    if (!reason.empty()) obstacles.Add(reason, Describe(*value));
    return !reason.empty();
  };
  if (graph.notes().FindFormatField("circle.deprecated_data_format")) {
    obstacles.Add("the data format CHANNELS_FIRST is not converted",
                  absl::StrCat("subgraph '", graph.name(), "'"));
  }
  std::ranges::for_each(graph.inputs(), is_obstacle);
  for (const Value& constant : graph.constants()) is_obstacle(&constant);
  for (const Node& node : graph.nodes()) {
    const Op op = node.op();
    const bool explained =
        std::ranges::count_if(node.outputs(), is_obstacle) > 0;
    if (!IsCircleOp(op) || FindOperator(op) ||
        (op == circle::kStored && explained))
      continue;
    obstacles.Add(ObstacleIn(op), Describe(node));
  }
}

bool CanBeInlined(const Module& module) {
  const std::optional<InlinedSize> inlined = SizeOnceInlined(module);
  const double most_nodes =
      kSpareNodes +
      kMostCopiesPerNode * static_cast<double>(module.num_nodes());
  return inlined && inlined->nodes <= most_nodes &&
         inlined->call_depth <= kMostCallDepth;
}

}  // namespace

bool CallsSubgraph(const Node& node) {
  return std::ranges::any_of(node.attributes(), [](const NamedAttribute& a) {
    return !a.value.functions().empty();
  });
}

bool IsCircleOp(Op op) {
  return op.domain() == circle::kDomain || op.domain() == circle::kCustomDomain;
}

bool HasConvertibleValues(const Node& node) {
  const auto is_plain = [](const Value* value) {
    return !value || ObstacleIn(*value).empty();
  };
  return std::ranges::all_of(node.inputs(), is_plain) &&
         std::ranges::all_of(node.outputs(), is_plain);
}

bool Survey(const Module& module, Obstacles& obstacles) {
  std::vector<Graph*> roots;
  for (const auto& graph : module.entry_graphs()) {
    roots.push_back(graph.get());
    if (roots.size() == 1) continue;
    obstacles.Add(
        "ONNX has one entry graph, and this is a further one: export each "
        "signature to a file of its own",
        absl::StrCat("subgraph '", graph->name(), "'"));
  }
  for (const Function* function : CalledFunctions(module))
    roots.push_back(&function->body());
  for (Graph* root : roots)
    ForEachGraph(*root,
                 [&](const Graph& each) { SurveyGraph(each, obstacles); });
  if (CanBeInlined(module)) return true;
  obstacles.Add("its subgraphs nest too deeply, or call each other too often",
                absl::StrCat("subgraph '", module.main().name(), "'"));
  return false;
}

}  // namespace graphir::to_onnx
