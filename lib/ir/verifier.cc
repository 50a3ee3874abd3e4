#include "graphir/ir/verifier.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/support/status.h"
#include "lib/ir/limits.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

absl::Status VerifyAttributes(const Module& module,
                              const Attributes& attributes,
                              std::span<const std::unique_ptr<Graph>> regions,
                              bool in_function) {
  if (attributes.empty() && regions.empty()) return absl::OkStatus();
  std::vector<std::string_view> names;
  std::vector<const Graph*> named;
  for (const auto& [name, value, doc] : attributes) {
    names.push_back(name);
    if (value.kind() == AttributeKind::kParameter && !in_function) {
      return Invalid("attribute ", Quote(name),
                     " names a parameter, but is not in a function's body");
    }
    for (const FunctionRef& callee : value.functions()) {
      if (module.FindFunction(callee.op)) continue;
      return Invalid("attribute ", Quote(name), " refers to function ",
                     callee.op.ToString(), ", which is not defined");
    }
    if (const auto* data = value.get_if<Tensor>();
        data && std::ssize(data->dims()) > module.limits().rank) {
      return OverLimit(absl::StrCat("attribute ", Quote(name), " has ",
                                    data->rank(), " axes"),
                       module.limits(), &Limits::rank);
    }
    if (const auto* graph = value.get_if<Graph*>()) named.push_back(*graph);
    if (const auto* graphs = value.get_if<std::vector<Graph*>>()) {
      named.insert(named.end(), graphs->begin(), graphs->end());
    }
  }
  std::ranges::sort(names);
  if (auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    return Invalid("attribute ", Quote(*twice), " is given twice");
  }
  std::vector<const Graph*> owned;
  for (const auto& region : regions) owned.push_back(region.get());
  std::ranges::sort(owned);
  std::ranges::sort(named);
  if (owned != named) {
    return Invalid("its graph attributes are not its own regions, once each");
  }
  return absl::OkStatus();
}

class Verifier {
 public:
  explicit Verifier(const Module& module)
      : limits_(module.limits()), in_scope_(module.value_id_limit(), nullptr) {}

  absl::Status VerifyGraph(const Graph& graph, int depth) {
    if (depth > limits_.nesting)
      return OverLimit("regions nest too deep", limits_, &Limits::nesting);
    for (const Value* input : graph.inputs())
      GRAPHIR_RETURN_IF_ERROR(VerifyRank(*input));
    SetInScope(graph.inputs(), true);
    for (const Value& constant : graph.constants()) {
      GRAPHIR_RETURN_IF_ERROR(VerifyRank(constant));
      in_scope_[constant.id()] = &constant;
    }
    for (const Node& node : graph.nodes()) {
      if (absl::Status status = VerifyNode(node, depth); !status.ok()) {
        return Within(status, Describe(node));
      }
      SetInScope(node.outputs(), true);
    }
    for (const GraphOutput& output : graph.outputs()) {
      if (absl::Status status = VerifyUse(output.value()); !status.ok()) {
        return Within(status, "output ", Quote(output.name()));
      }
    }
    if (depth == 0 && graph.module().functions().empty() &&
        graph.module().entry_graphs().size() == 1) {
      return absl::OkStatus();  // No other graph is left to check.
    }
    SetInScope(graph.inputs(), false);
    for (const Value& constant : graph.constants()) {
      in_scope_[constant.id()] = nullptr;
    }
    for (const Node& node : graph.nodes()) SetInScope(node.outputs(), false);
    return absl::OkStatus();
  }

 private:
  absl::Status VerifyNode(const Node& node, int depth) {
    for (const Value* input : node.inputs()) {
      if (input) GRAPHIR_RETURN_IF_ERROR(VerifyUse(*input));
    }
    for (const Value* output : node.outputs()) {
      if (output)
        GRAPHIR_RETURN_IF_ERROR(VerifyRank(output->declared_type(), *output));
    }
    GRAPHIR_RETURN_IF_ERROR(
        VerifyAttributes(node.graph().module(), node.attributes(),
                         node.regions(), node.graph().function() != nullptr));
    for (const auto& region : node.regions()) {
      GRAPHIR_RETURN_IF_ERROR(VerifyGraph(*region, depth + 1));
    }
    return absl::OkStatus();
  }

  absl::Status VerifyRank(const Type& type, const Value& value) const {
    if (std::ssize(type.dims()) <= limits_.rank) return absl::OkStatus();
    return OverLimit(
        absl::StrCat(Describe(value), " has ", type.dims().size(), " axes"),
        limits_, &Limits::rank);
  }

  absl::Status VerifyRank(const Value& value) const {
    return VerifyRank(value.initializer() ? value.initializer()->type()
                                          : value.declared_type(),
                      value);
  }

  absl::Status VerifyUse(const Value& value) const {
    if (value.id() < in_scope_.size() && in_scope_[value.id()] == &value) {
      return absl::OkStatus();
    }
    return Invalid(Describe(value),
                   " is not defined before this use, in this graph or one "
                   "that encloses it");
  }

  void SetInScope(std::span<Value* const> values, bool in_scope) {
    for (const Value* value : values) {
      if (value) in_scope_[value->id()] = in_scope ? value : nullptr;
    }
  }

  const Limits& limits_;
  // By id. Holding the address also tells apart another module's values.
  std::vector<const Value*> in_scope_;
};

}  // namespace

absl::Status Verify(const Module& module) try {
  Verifier verifier(module);
  for (const auto& graph : module.entry_graphs()) {
    GRAPHIR_RETURN_IF_ERROR(verifier.VerifyGraph(*graph, 0));
  }
  for (const auto& function : module.functions()) {
    absl::Status status = VerifyAttributes(
        module, function->defaults(), function->graphs().subspan(1), false);
    for (const auto& graph : function->graphs()) {
      if (status.ok()) status = verifier.VerifyGraph(*graph, 0);
    }
    if (!status.ok()) {
      return Within(status, "function ", function->op().ToString());
    }
  }
  return CalleesFirst(module).status();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
