#include "lib/edit/old_sizes.h"

#include <algorithm>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/check/judge.h"
#include "lib/check/size_fitting.h"
#include "lib/eval/entry.h"
#include "lib/ops/dialect.h"
#include "lib/support/errors.h"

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

// Entry i is the number of elements in the first i axes.
std::vector<double> LeadingProducts(const Ints& sizes) {
  std::vector<double> products = {1};
  for (const int64_t size : sizes) products.push_back(products.back() * size);
  return products;
}

// Whether a reshape now mixes elements that it used to keep apart, as those of
// two images, or cuts up what it kept together.
bool RegroupsOtherwise(const Ints& old_from, const Ints& old_to,
                       const Ints& new_from, const Ints& new_to) {
  const std::vector<double> from = LeadingProducts(old_from);
  const std::vector<double> to = LeadingProducts(old_to);
  const std::vector<double> from_now = LeadingProducts(new_from);
  const std::vector<double> to_now = LeadingProducts(new_to);
  // Both shapes had a boundary between axes after that many elements. Sizes of
  // 1 give several places for it, of which one pair must still agree.
  const auto loses_boundary = [&](double product) {
    bool had_one = false;
    for (size_t i = 1; i < old_from.size(); ++i) {
      for (size_t j = 1; j < old_to.size(); ++j) {
        if (from[i] != product || to[j] != product) continue;
        if (from_now[i] == to_now[j]) return false;
        had_one = true;
      }
    }
    return had_one;
  };
  return std::ranges::any_of(from, loses_boundary);
}

// Whether a constant operand is a list of sizes that holds `size`.
bool StatesSize(const Node& node, int64_t size) {
  return std::ranges::any_of(node.inputs(), [&](const Value* operand) {
    const bool is_list = operand && operand->type().rank() == 1;
    const std::optional<Ints> list =
        is_list ? ViewInts(*operand) : std::nullopt;
    return list && list->size() > 1 && std::ranges::count(*list, size) > 0;
  });
}

const Value* DataOperandOf(const Node& node) {
  const OpInfo* info = FindOpInfo(node);
  return info ? node.input(info->data_operand) : nullptr;
}

absl::Status TryToRun(const Module& module, const std::string& signature,
                      const EditOptions& options) {
  GRAPHIR_ASSIGN_OR_RETURN(const check::InputSpace space,
                           check::InputSpace::OfModel(module, signature, {}));
  check::Runner runner(module,
                       {.backend = options.backend, .signature = signature});
  return check::FitSizes(space, runner, 2, check::kModelFittingWork).status();
}

absl::Status DependsOnOldSize(std::string_view how) {
  return Invalid("the model does not run at the new size: ", how);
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
  GRAPHIR_RETURN_IF_ERROR(CheckRuns(source, options));
  if (!options.require_checked) return absl::OkStatus();
  for (const Node* node : nodes) {
    if (const std::string doubt = DoubtOf(*node); !doubt.empty()) {
      return Invalid("the model seems to hold the old size: ", Describe(*node),
                     " ", doubt, "; if that is meant, ",
                     advice::kAllowUnchecked);
    }
  }
  return absl::OkStatus();
}

absl::Status OldSizes::CheckRuns(const Module& source,
                                 const EditOptions& options) const {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                           EntriesOf(module_));
  HashSet<const Graph*> untried = resized_graphs_;
  for (const Entry& entry : entries) {
    if (untried.erase(entry.graph) == 0) continue;
    const absl::Status status = TryToRun(module_, entry.key, options);
    if (status.ok()) continue;
    // Unless the source runs, the made-up inputs may be at fault.
    if (absl::IsInvalidArgument(status) &&
        TryToRun(source, entry.key, options).ok())
      return DependsOnOldSize(status.message());
    if (options.require_checked) {
      return Invalid("the new size cannot be checked: ", status.message(),
                     "; to change it all the same, ", advice::kAllowUnchecked);
    }
  }
  return absl::OkStatus();
}

std::optional<OldSizes::Change> OldSizes::ChangeOf(const Value* value) const {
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
  return Change{*std::move(before), *std::move(after)};
}

// A run shows these too, but only in the branches that it takes, and only if
// all operators have kernels.
std::string OldSizes::FailureOf(const Node& node) const {
  const Value* data = DataOperandOf(node);
  const Value* result = node.output(0);
  if (HasTrait(node, Trait::kReshapes) && data && result &&
      data->type().is_static() && result->type().is_static()) {
    const std::optional<Change> from = ChangeOf(data);
    const std::optional<Change> to = ChangeOf(result);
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

std::string OldSizes::DoubtOf(const Node& node) const {
  const Value* data = DataOperandOf(node);
  const std::optional<Change> operand = ChangeOf(data);
  if (!operand || operand->before == operand->after) return "";
  for (const Value* output : node.outputs()) {
    const std::optional<Change> result = ChangeOf(output);
    if (!result || !KeepsOldSize(node, *data, *operand, *result)) continue;
    return absl::StrCat("made ", types_[output->id()].ToString(), " of ",
                        types_[data->id()].ToString(), ", and now makes ",
                        output->type().ToString(), " of ",
                        data->type().ToString());
  }
  return "";
}

bool OldSizes::KeepsOldSize(const Node& node, const Value& data,
                            const Change& operand, const Change& result) const {
  if (HasTrait(node, Trait::kReshapes) ||
      HasForm(node, Dialect::Form::kDenseOfRows)) {
    return RegroupsOtherwise(operand.before, result.before, operand.after,
                             result.after);
  }
  if (operand.before.size() != result.before.size()) return false;
  // A model may well begin by resizing its input to a size of its own.
  const bool is_input = std::ranges::any_of(resized_types_, [&](const Type& t) {
    return HaveSameShape(t, types_[data.id()]);
  });
  for (size_t axis = 0; axis < operand.before.size(); ++axis) {
    const int64_t size = result.before[axis];
    if (operand.before[axis] == operand.after[axis] ||
        result.after[axis] != size)
      continue;
    // Of a size 1, only the batch tells "all" from "the first" or "the last".
    const bool took_all =
        size == operand.before[axis] && (size > 1 || axis == 0);
    if (HasTrait(node, Trait::kSelects)
            ? took_all
            : size > 1 && !is_input && StatesSize(node, size))
      return true;
  }
  return false;
}

}  // namespace graphir::edit
