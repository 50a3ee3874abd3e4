#include "lib/edit/old_sizes.h"

#include <algorithm>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::edit {
namespace {

// It stands for a size that stays dynamic, and has many divisors.
constexpr int64_t kAnySize = 60;

absl::Status Validate(const Node& node) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  return schemas ? schemas->Validate(node) : absl::OkStatus();
}

// All but the nodes in branches that a constant condition rules out, and in the
// functions that only those call.
void CollectNodesThatMayRun(const Graph& graph, std::vector<const Node*>& nodes,
                            std::vector<const Function*>& callees) {
  for (const Node& node : graph.nodes()) {
    nodes.push_back(&node);
    ForEachCallee(node,
                  [&](const Function& each) { callees.push_back(&each); });
    const std::optional<Ints> condition =
        Applies(node, ops::kIf) && node.input(0) ? ViewInts(*node.input(0))
                                                 : std::nullopt;
    const Graph* dead =
        condition && condition->size() == 1
            ? node.region(condition->front() ? "else_branch" : "then_branch")
            : nullptr;
    for (const auto& region : node.regions()) {
      if (region.get() != dead) CollectNodesThatMayRun(*region, nodes, callees);
    }
  }
}

std::vector<const Node*> NodesThatMayRun(const Module& module) {
  std::vector<const Node*> nodes;
  std::vector<const Function*> callees;
  for (const auto& graph : module.entry_graphs())
    CollectNodesThatMayRun(*graph, nodes, callees);
  HashSet<const Function*> seen;
  while (!callees.empty()) {
    const Function* callee = callees.back();
    callees.pop_back();
    if (seen.insert(callee).second)
      CollectNodesThatMayRun(callee->body(), nodes, callees);
  }
  return nodes;
}

const Value* DataOperandOf(const Node& node) {
  const OpInfo* info = FindOpInfo(node);
  return info ? node.input(info->data_operand) : nullptr;
}

absl::Status DependsOnOldSize(std::string_view how) {
  return Invalid("the model does not run at the new size: ", how);
}

absl::Status CannotBeChecked(std::string_view why) {
  return Invalid("the new size cannot be checked: ", why,
                 "; to change it all the same, ", advice::kAllowUnchecked);
}

absl::Status SeemsToHoldOldSize(std::string_view how) {
  return Invalid("the model seems to hold the old size: ", how,
                 "; if that is meant, ", advice::kAllowUnchecked);
}

}  // namespace

OldSizes::OldSizes(const Module& module, const std::vector<Resizing>& resizings)
    : module_(module), types_(module.value_id_limit()) {
  ForEachGraph(module, [&](const Graph& graph) {
    for (const Value* value : ValuesOf(graph))
      types_[value->id()] = value->type();
    for (const Node& node : graph.nodes()) {
      if (!Validate(node).ok()) invalid_nodes_.insert(node.id());
    }
  });
  for (const auto& [input, type] : resizings) {
    resized_types_.push_back(input->type());
    resized_graphs_.insert(&input->graph());
    for (const Value* each : input->graph().inputs())
      input_symbols_.insert(each->type().dims().begin(),
                            each->type().dims().end());
  }
}

absl::Status OldSizes::Check(const Module& source,
                             const EditOptions& options) const {
  const std::vector<const Node*> nodes = NodesThatMayRun(module_);
  for (const Node* node : nodes) {
    if (const std::string failure = FailureOf(*node); !failure.empty())
      return DependsOnOldSize(absl::StrCat(Describe(*node), ": ", failure));
  }
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                           EntriesOf(module_));
  HashSet<const Graph*> untried = resized_graphs_;
  absl::Status doubt;
  for (const Entry& entry : entries) {
    if (untried.erase(entry.graph) > 0)
      GRAPHIR_RETURN_IF_ERROR(CheckRuns(entry, source, options, doubt));
  }
  if (!options.require_checked) return absl::OkStatus();
  // A node is of more help to the user than what a run has found.
  for (const Node* node : nodes) {
    if (const std::string how = DoubtOf(*node); !how.empty())
      return SeemsToHoldOldSize(absl::StrCat(Describe(*node), " ", how));
  }
  return doubt;
}

absl::Status OldSizes::CheckRuns(const Entry& entry, const Module& source,
                                 const EditOptions& options,
                                 absl::Status& doubt) const {
  const EvalOptions how{.backend = options.backend, .signature = entry.key};
  const std::vector<Growth> growths =
      options.require_checked ? GrowthsOf(entry) : std::vector<Growth>();
  check::Runner runner(module_, how);
  const absl::StatusOr<std::string> found = TryToRun(runner, growths);
  if (!found.ok()) {
    // Unless the source runs, the made-up inputs may be at fault.
    check::Runner original(source, how);
    if (absl::IsInvalidArgument(found.status()) && TryToRun(original).ok())
      return DependsOnOldSize(found.status().message());
    doubt.Update(CannotBeChecked(found.status().message()));
  } else if (!found->empty()) {
    doubt.Update(SeemsToHoldOldSize(*found));
  }
  // Positions and masks that were made for one token broadcast over any number,
  // and look just like a bias. Over a batch, that is what is meant.
  for (const auto& [input, axis, old_size] : growths) {
    if (axis == 0 || old_size > 1) continue;
    doubt.Update(CannotBeChecked(absl::StrCat(
        "axis ", axis, " of input ", Quote(input),
        " had size 1, and constants that were made for that fit any size")));
  }
  return absl::OkStatus();
}

std::vector<Growth> OldSizes::GrowthsOf(const Entry& entry) const {
  std::vector<Growth> growths;
  for (const Value* input : entry.graph->inputs()) {
    const std::span<const Dim> before = types_[input->id()].dims();
    const std::span<const Dim> after = input->type().dims();
    for (size_t axis = 0; axis < before.size(); ++axis) {
      if (!before[axis].is_static() || !after[axis].is_static()) continue;
      const int64_t old_size = before[axis].size();
      if (old_size > 0 && old_size < after[axis].size())
        growths.push_back({entry.inputs[input->index()], axis, old_size});
    }
  }
  return growths;
}

std::optional<SizeChange> OldSizes::ChangeOf(const Value* value) const {
  if (!value || value->id() >= types_.size()) return std::nullopt;
  const auto sizes_of = [&](const Type& type) -> std::optional<Ints> {
    if (!type.rank()) return std::nullopt;
    Ints sizes;
    for (const Dim dim : type.dims()) {
      const Dim size = dim.Substitute([&](Dim symbol) {
        return input_symbols_.contains(symbol) ? kAnySize : Dim();
      });
      if (!size.is_static()) return std::nullopt;
      sizes.push_back(size.size());
    }
    return sizes;
  };
  std::optional<Ints> before = sizes_of(types_[value->id()]);
  std::optional<Ints> after = sizes_of(value->type());
  if (!before || !after || before->size() != after->size()) return std::nullopt;
  return SizeChange{*std::move(before), *std::move(after)};
}

// A run shows these too, but only in the branches that it takes, and only if
// all operators have kernels.
std::string OldSizes::FailureOf(const Node& node) const {
  const Value* data = DataOperandOf(node);
  const Value* result = node.output(0);
  if (HasTrait(node, Trait::kReshapes) && data && result &&
      data->type().is_static() && result->type().is_static()) {
    const std::optional<SizeChange> from = ChangeOf(data);
    const std::optional<SizeChange> to = ChangeOf(result);
    if (from && to && from->before != from->after &&
        LeadingProducts(from->after).back() !=
            LeadingProducts(to->after).back()) {
      return absl::StrCat("its shape is for ", types_[data->id()].ToString(),
                          ", not ", data->type().ToString());
    }
  }
  // Without ranks, schemas also refuse nodes that are valid.
  const auto is_ranked = [](const Value* operand) {
    return !operand || operand->type().rank();
  };
  if (invalid_nodes_.contains(node.id()) ||
      !std::ranges::all_of(node.inputs(), is_ranked))
    return "";
  const absl::Status status = Validate(node);
  if (status.ok()) return "";
  std::string types;
  for (const Value* operand : node.inputs()) {
    if (operand)
      absl::StrAppend(&types, types.empty() ? "" : ", ",
                      operand->type().ToString());
  }
  return absl::StrCat("it cannot take ", types, ": ", status.message());
}

bool OldSizes::ShowsOldSize(const Node& node, const Value* operand,
                            const Value* result) const {
  const std::optional<SizeChange> from = ChangeOf(operand);
  if (!from || from->before == from->after) return false;
  const std::optional<SizeChange> to = ChangeOf(result);
  if (!to) return false;
  const bool is_input = std::ranges::any_of(resized_types_, [&](const Type& t) {
    return HaveSameShape(t, types_[operand->id()]);
  });
  return RestoresOldSize(node, *from, *to) ||
         (operand == DataOperandOf(node) &&
          HoldsOldSize(node, *from, *to, is_input));
}

std::string OldSizes::DoubtOf(const Node& node) const {
  for (const Value* operand : node.inputs()) {
    for (const Value* result : node.outputs()) {
      if (!ShowsOldSize(node, operand, result)) continue;
      return absl::StrCat("made ", types_[result->id()].ToString(), " of ",
                          types_[operand->id()].ToString(), ", and now makes ",
                          result->type().ToString(), " of ",
                          operand->type().ToString());
    }
  }
  return "";
}

}  // namespace graphir::edit
