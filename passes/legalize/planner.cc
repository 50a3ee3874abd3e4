#include "passes/legalize/planner.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "passes/common/values.h"
#include "passes/legalize/decompositions/decompositions.h"
#include "passes/legalize/sweep.h"

namespace graphir::legalize {
namespace {

constexpr size_t kLongestChain = 12;
// A step costs 1, so that a detour through another illegal node is never free.
constexpr int64_t kCostOfNode = 1024;

struct Catalogue {
  HashMap<Op, Table> by_op;
  Table for_any;
};

const Catalogue& Builtin() {
  static const absl::NoDestructor kCatalogue([] {
    Catalogue catalogue;
    for (const auto rows :
         {ActivationRows, ArithmeticRows, AttentionRows, EinsumRows,
          FormulaRows, FourierRows, GenericRows, IndexingRows, LayerRows,
          LogicRows, MovementRows, NormalizationRows, RecurrentRows,
          ReductionRows, SelectionRows, SequenceRows}) {
      for (const Decomposition& row : rows())
        (row.op ? catalogue.by_op[*row.op] : catalogue.for_any).push_back(row);
    }
    return catalogue;
  }());
  return *kCatalogue;
}

// All that a decomposition usually reads of a node, apart from its attributes.
std::string KeyOf(const Node& node) {
  constexpr int64_t kMostElementsRead = 16;
  std::string key = node.op().ToString();
  for (const Value* input : node.inputs()) {
    absl::StrAppend(&key, "|", input ? input->type().ToString() : "");
    const std::optional<Tensor> data = input ? ViewKnown(*input) : std::nullopt;
    if (!data) continue;
    absl::StrAppend(
        &key, "=",
        data->num_elements() <= kMostElementsRead ? data->bytes() : "");
  }
  for (const Value* output : node.outputs()) key += output ? '+' : '-';
  return key;
}

bool HaveSameAttributes(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.name == y.name && x.value == y.value;
  });
}

auto* Recall(auto& memory, const std::string& key, const Node& node) {
  auto& entries = memory[key];
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) {
    return HaveSameAttributes(entry.attributes, node.attributes());
  });
  return found == entries.end() ? nullptr : &found->way;
}

bool HasOldMeaning(const Node& node) {
  const OpInfo* info = FindOpInfo(node);
  return info && node.op().domain().empty() &&
         node.graph().opset() < info->meaning_since_version;
}

bool HasTooManyAxes(const Node& reshape, const Legality& legal) {
  const size_t rank = std::max(DimsOf(reshape.input(0)).size(),
                               DimsOf(reshape.output(0)).size());
  return std::ranges::any_of(legal.FormsOf(reshape.op()), [&](const OpForm& f) {
    return std::cmp_greater(rank, f.max_rank);
  });
}

double ElementsIn(const Value* value) {
  if (!value) return 0;
  double count = 1;
  for (const Dim dim : value->type().dims())
    count *= static_cast<double>(dim.size());
  return value->type().is_static() ? count : HUGE_VAL;
}

}  // namespace

bool Foldables::Add(const Node& node) {
  const OpInfo* info = FindOpInfo(node);
  if (!info || info->effect != Effect::kNone || !node.regions().empty())
    return false;
  const auto is_known = [&](const Value* value) {
    return !value || values_.contains(value->id()) || ViewKnown(*value);
  };
  double growth = 0;
  for (const Value* output : node.outputs()) growth += ElementsIn(output);
  for (const Value* input : node.inputs()) growth -= ElementsIn(input);
  if (!std::ranges::all_of(node.outputs(), is_known) &&
      !(std::ranges::all_of(node.inputs(), is_known) &&
        growth * sizeof(int64_t) <= kMostFoldedGrowth))
    return false;
  for (const Value* output : node.outputs()) {
    if (output) values_.insert(output->id());
  }
  return true;
}

bool Foldables::Has(const Node& node) const {
  return node.output(0) && values_.contains(node.output(0)->id());
}

bool Foldables::Feeds(const Node& node) const {
  return std::ranges::any_of(node.inputs(), [&](const Value* input) {
    return input && values_.contains(input->id());
  });
}

std::vector<Op> DecomposedOperators() {
  std::vector<Op> all;
  for (const auto& [op, rows] : Builtin().by_op) all.push_back(op);
  return all;
}

absl::Status CheckAddedBytes(int64_t added_bytes, const Module& module) {
  const int64_t limit = module.limits().check_bytes;
  if (added_bytes <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "it needs too many tables and lists (limit check-bytes=", limit, ")"));
}

Planner::Planner(PassContext& context, const Target& wanted)
    : context_(context),
      wanted_(wanted),
      with_any_constants_{.name = wanted.name, .limits = wanted.limits} {
  for (const Op op : wanted.legal.operators()) {
    for (OpForm form : wanted.legal.FormsOf(op)) {
      form.constant_inputs.clear();
      with_any_constants_.legal.Allow(op, std::move(form));
    }
  }
}

absl::Status Planner::Check(const Node& node,
                            const Foldables& foldables) const {
  return CheckLegal(node,
                    foldables.Feeds(node) ? with_any_constants_ : wanted_);
}

Pass::Result Planner::Step(Node& node) {
  const auto commit = [&](const Decomposition& decomposition) -> Pass::Result {
    const std::string op = node.op().ToString();
    Rewrite rewrite(context_, node,
                    decomposition.name.empty() ? op : decomposition.name, op);
    const Values results = Write(decomposition, rewrite, &spent_bytes_);
    GRAPHIR_RETURN_IF_ERROR(CheckAddedBytes(spent_bytes_, context_.module()));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i]) rewrite.Replace(node.output(i), results[i]);
    }
    return results.empty() ? false : rewrite.Commit();
  };
  // A host's rule may match more than the node, and so apply at one site and
  // not at a like one.
  const auto* known = Recall(ways_, KeyOf(node), node);
  const Decomposition* tried = nullptr;
  if (known && wanted_.decompositions.empty()) {
    tried = (*known)->decomposition;
    const Pass::Result done = commit(*tried);
    if (!done.ok() || *done) return done;
  }
  const absl::StatusOr<std::vector<Way>> ways = WaysFor(node);
  if (!ways.ok()) return false;
  Remember(node, ways->front());
  for (const Way& way : *ways) {
    if (way.decomposition == tried) continue;
    const Pass::Result done = commit(*way.decomposition);
    if (!done.ok() || *done) return done;
  }
  return false;
}

std::string Planner::Obstacle(Node& node) {
  std::string own(CheckLegal(node, wanted_).message());
  const absl::StatusOr<std::vector<Way>> ways = WaysFor(node);
  std::string other(ways.ok() ? "fails the check" : ways.status().message());
  if (other.empty() && HasOldMeaning(node) &&
      Builtin().by_op.contains(node.op()))
    other = advice::NeedsOpset(FindOpInfo(node)->meaning_since_version);
  if (other.empty() || other == own) return own;
  return absl::StrCat(own, "; decomposed, it ", other);
}

std::vector<const Decomposition*> Planner::CandidatesFor(
    const Node& node) const {
  std::vector<const Decomposition*> candidates;
  if (node.graph().module().FindFunction(node.op())) return candidates;
  for (const Decomposition& own : wanted_.decompositions) {
    if (!own.op || own.op == node.op()) candidates.push_back(&own);
  }
  // Built-in ones read a node as today's opset means it.
  if (!FindOpInfo(node) || HasOldMeaning(node)) return candidates;
  if (const auto found = Builtin().by_op.find(StandardOp(node));
      found != Builtin().by_op.end()) {
    for (const Decomposition& row : found->second) candidates.push_back(&row);
  }
  for (const Decomposition& row : Builtin().for_any) candidates.push_back(&row);
  return candidates;
}

void Planner::Remember(const Node& node, const Way& way) {
  const auto is_operand = [&](const Value* value) {
    return std::ranges::count(node.inputs(), value) > 0;
  };
  const std::string key = KeyOf(node);
  if (!Recall(ways_, key, node) && std::ranges::all_of(way.reads, is_operand))
    ways_[key].push_back({node.attributes(), Way{way.decomposition, way.cost}});
}

// NOLINTBEGIN(misc-no-recursion): at most kLongestChain deep.
absl::StatusOr<std::vector<Planner::Way>> Planner::WaysFor(Node& node) {
  std::vector<Way> ways;
  absl::Status obstacle = absl::NotFoundError("");
  trying_.push_back(&node);
  for (const Decomposition* candidate : CandidatesFor(node)) {
    absl::StatusOr<Way> way = Try(*candidate, node);
    if (!way.ok() && obstacle.message().empty()) obstacle = way.status();
    if (way.ok()) ways.push_back(*std::move(way));
  }
  trying_.pop_back();
  if (ways.empty()) return obstacle;
  std::ranges::stable_sort(ways, {}, &Way::cost);
  return ways;
}

absl::StatusOr<Planner::Way> Planner::Try(const Decomposition& decomposition,
                                          Node& node) {
  Rewrite trial(context_, node, "");
  const Values results = Write(decomposition, trial, nullptr);
  if (results.empty()) return absl::NotFoundError(trial.refusal().value_or(""));
  Graph* scratch = nullptr;
  trial.Write([&](Emitter& emit) { scratch = &emit.builder().graph(); });
  ValueSet needed;
  for (Value* result : results) {
    // As an output, the next trials see it used.
    if (result) needed.insert(&scratch->AddOutput(*result).value());
  }
  Foldables foldables;
  ForEachNode(*scratch, [&](const Node& part) { foldables.Add(part); });

  Way way{&decomposition, 1};
  for (Node& part : scratch->reversed_nodes()) {
    const auto is_needed = [&](const Value* v) { return needed.contains(v); };
    if (std::ranges::none_of(part.outputs(), is_needed)) continue;
    std::vector<Node*> nodes = {&part};
    for (const auto& region : part.regions())
      ForEachNode(*region, [&](Node& inner) { nodes.push_back(&inner); });
    for (Node* each : nodes) {
      GRAPHIR_ASSIGN_OR_RETURN(const int64_t cost,
                               CostOf(*each, foldables, needed));
      way.cost += cost;
    }
  }
  for (const Value* value : needed) {
    const Graph* graph = &value->graph();
    while (graph != scratch && graph->parent())
      graph = &graph->parent()->graph();
    if (graph != scratch) way.reads.insert(value);
  }
  return way;
}

Planner::Cost Planner::CostOf(Node& node, const Foldables& foldables,
                              ValueSet& needed) {
  const absl::Status illegal =
      foldables.Has(node) ? absl::OkStatus() : Check(node, foldables);
  ValueSet reads;
  ForEachOperand(node, [&](const Value& value) { reads.insert(&value); });
  Cost cost = !illegal.ok()         ? CostOfIllegal(node, illegal, reads)
              : foldables.Has(node) ? 0
                                    : kCostOfNode;
  // A reshape to or from too many axes will merge with its neighbour's.
  if (!cost.ok() && IsReshape(node) && !IsReshape(*trying_.back()) &&
      HasTooManyAxes(node, wanted_.legal))
    cost = kCostOfNode;
  needed.insert(reads.begin(), reads.end());
  return cost;
}

Planner::Cost Planner::CostOfIllegal(Node& node, const absl::Status& illegal,
                                     ValueSet& reads) {
  const std::string key = KeyOf(node);
  if (const auto* known = Recall(ways_, key, node)) return (*known)->cost;
  const Op site = trying_.front()->op();
  if (const auto* known = Recall(failures_[site], key, node))
    return known->status();
  if (trying_.size() >= kLongestChain ||
      std::ranges::any_of(trying_, [&](const Node* outer) {
        return outer->op() == node.op() && KeyOf(*outer) == key &&
               HaveSameAttributes(outer->attributes(), node.attributes());
      }))
    return illegal;
  const absl::StatusOr<std::vector<Way>> ways = WaysFor(node);
  if (!ways.ok()) {
    failures_[site][key].push_back({node.attributes(), illegal});
    return illegal;
  }
  failures_.erase(site);
  Remember(node, ways->front());
  reads = ways->front().reads;
  return ways->front().cost;
}
// NOLINTEND(misc-no-recursion)

Values Planner::Write(const Decomposition& decomposition, Rewrite& rewrite,
                      int64_t* spent) const {
  Values results;
  rewrite.Write([&](Emitter& emit) {
    Decomposer decomposer(emit, wanted_);
    const Values written = decomposition.write(decomposer);
    if (spent) *spent += decomposer.spent();
    if (written.empty()) return;
    for (const Value* output : rewrite.site().outputs()) {
      results.push_back(IsUsed(output) ? At(written, output->index())
                                       : nullptr);
      Require(!IsUsed(output) || results.back(), "got no replacement");
    }
  });
  return rewrite.refusal() ? Values() : results;
}

}  // namespace graphir::legalize
