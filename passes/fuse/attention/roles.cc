#include "passes/fuse/attention/roles.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/views.h"
#include "passes/fuse/attention/emitter.h"

namespace graphir::attention {
namespace {

constexpr size_t kPositionAxis = 2;

// The factors that share an axis with the channels somewhere along `chain`.
Axis BesideChannels(const Chain& chain, const Axis& channels,
                    const Axis& last_position) {
  Axis beside;
  for (const Link& link : chain) {
    for (const Axis& axis : link.layout) {
      if (!Common(axis, channels).empty() &&
          Common(axis, last_position).empty())
        beside.insert(beside.end(), axis.begin(), axis.end());
    }
  }
  return Without(beside, Symbolic(beside));
}

// The Concat of a past and new keys or values that `operand` comes from.
const Node* AppendOf(const Operand& operand, const Graph& graph) {
  const Link& link = operand.sources.back();
  const Node* node = ProducerIn(graph, *link.value);
  const std::optional<ConcatView> concat =
      node && node->inputs().size() == 2 ? ViewConcat(*node) : std::nullopt;
  if (!concat || link.part || link.rotary || link.layout != operand.by_head ||
      NormalizeAxis(concat->axis, link.value->type()) != kPositionAxis)
    return nullptr;
  const bool has_ranks = std::ranges::all_of(
      concat->inputs, [](const Value* v) { return v->type().rank() == 4; });
  // The kernels take an empty past, but need new keys.
  return has_ranks && concat->inputs[1]->type().dims()[kPositionAxis] != 0
             ? node
             : nullptr;
}

// `operand` in terms of what `append` adds.
std::optional<Operand> Appended(const Operand& operand, const Node& append,
                                Factors& factors) {
  Value& fresh = *append.input(1);
  Layout layout;
  for (const Dim size : fresh.type().dims()) {
    std::optional<Axis> axis =
        layout.size() == kPositionAxis
            ? factors.NewAxis(size)
            : WithSize(operand.by_head[layout.size()], size);
    if (!axis) return std::nullopt;
    layout.push_back(*std::move(axis));
  }
  Chain sources = ReadSources(fresh, layout, Scaling::kKeep, factors);
  // The site's other layouts are final, so their factors must not be cut.
  if (factors.Refined(layout) != layout) sources.resize(1);
  return Operand{
      std::move(sources), std::move(layout),
      Past{append.input(0), append.output(0), operand.sources.back().scale}};
}

}  // namespace

void FindHeads(const Site& site, Roles& roles) {
  Axis last_query;
  if (!roles.queries.empty()) last_query = {roles.queries.back()};
  const Axis beside = Flatten(
      {BesideChannels(site.queries.sources, roles.channels, last_query),
       BesideChannels(site.values.sources, roles.value_channels, roles.keys),
       BesideChannels(site.destinations, roles.value_channels, last_query)});
  const Axis all = Flatten({roles.batch, roles.heads, roles.queries});
  const Axis heads = Common(all, beside);
  if (heads.empty()) return;
  roles.queries = Without(roles.queries, heads);
  roles.batch = Without(Without(all, heads), roles.queries);
  roles.heads = heads;
}

void AssignRoles(const Roles& roles, Site& site) {
  const Axis stored = Flatten({Flatten(site.keys.sources.back().layout),
                               Flatten(site.values.sources.back().layout)});
  Axis shared_heads = roles.heads;
  while (!shared_heads.empty() && !Has(stored, shared_heads.back()))
    shared_heads.pop_back();
  site.queries.by_head = {roles.batch, roles.heads, roles.queries,
                          roles.channels};
  site.keys.by_head = {roles.batch, shared_heads, roles.keys, roles.channels};
  site.values.by_head = {roles.batch, shared_heads, roles.keys,
                         roles.value_channels};
  site.scores = {roles.batch, roles.heads, roles.queries, roles.keys};
  site.result = {roles.batch, roles.heads, roles.queries, roles.value_channels};
}

void ReadPast(Site& site, Factors& factors) {
  const Graph& graph = site.core.front()->graph();
  const Node* to_keys = AppendOf(site.keys, graph);
  const Node* to_values = AppendOf(site.values, graph);
  if (!to_keys || !to_values || to_keys == to_values) return;
  // The keys that a Where hides are set to 0, but must stay in the present.
  if (std::ranges::any_of(site.adjustments, &Step::fills, &Adjustment::step))
    return;
  // Casting both the past and the present takes longer than a Concat.
  for (const Node* append : {to_keys, to_values}) {
    if (append->output(0)->type().element_type() != TypeToComputeIn(site))
      return;
  }

  // The operator computes the presents, so none of its inputs may need them.
  std::vector<const Value*> inputs = {site.queries.sources.front().value};
  for (const Node* append : {to_keys, to_values})
    inputs.insert(inputs.end(), {append->input(0), append->input(1)});
  for (const Adjustment& adjustment : site.adjustments) {
    if (adjustment.step.operand) inputs.push_back(adjustment.step.operand);
  }
  if (std::ranges::any_of(inputs, [&](const Value* input) {
        return DependsOn(*input, *to_keys) || DependsOn(*input, *to_values);
      }))
    return;

  std::optional<Operand> keys = Appended(site.keys, *to_keys, factors);
  std::optional<Operand> values = Appended(site.values, *to_values, factors);
  // A past cannot be broadcast to the batch of the queries or of a mask.
  const Axis batch =
      Common(Flatten(site.queries.sources.front().layout), site.scores[0]);
  const auto stretches = [&](const Adjustment& adjustment) {
    return MayStretch(batch, Flatten(adjustment.operand));
  };
  if (!keys || !values || SizeOf(keys->by_head[0]) != SizeOf(batch) ||
      SizeOf(values->by_head[0]) != SizeOf(batch) ||
      std::ranges::any_of(site.adjustments, stretches))
    return;
  // The operator appends as many values as keys.
  if (SizeOf(keys->by_head[kPositionAxis]) !=
      SizeOf(values->by_head[kPositionAxis]))
    return;
  for (const Operand* operand : {&site.keys, &site.values}) {
    for (const Link& link : operand->sources)
      site.core.push_back(link.value->producer());
  }
  site.keys = *std::move(keys);
  site.values = *std::move(values);
}

}  // namespace graphir::attention
