#include "lib/pass/fallback.h"

#include <algorithm>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/layout_views.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

bool MayFallBack(const Node& node, const Target& target) {
  return target.has_fallback && node.output(0) &&
         !IsFloat(node.output(0)->type().element_type());
}

absl::Status CheckUnlessForeign(const Node& node, const Target& target) {
  const bool is_foreign = target.has_fallback && !node.op().domain().empty() &&
                          target.legal.FormsOf(node.op()).empty();
  if (!is_foreign) return CheckLegal(node, target);
  return target.limits ? target.limits(node) : absl::OkStatus();
}

// A runtime takes a node by its operator and types, and then fails on this one.
bool IsTooWide(const Node& node, const Target& target) {
  const std::span<const OpForm> forms = target.legal.FormsOf(node.op());
  return !forms.empty() && std::ranges::all_of(forms, [&](const OpForm& form) {
    return std::ssize(node.inputs()) > form.max_inputs ||
           std::ssize(node.outputs()) > form.max_outputs;
  });
}

// Whether at least `wanted` illegal nodes lose their last use, or a fatal one.
bool ErasesIllegalNodes(const check::PendingRewrite& rewrite,
                        const Target& target, size_t wanted) {
  HashSet<const Value*> replaced;
  HashSet<const Node*> erased;
  std::vector<const Node*> pending;
  for (const auto& [old, with] : rewrite.values) {
    replaced.insert(old);
    pending.push_back(old->producer());
  }
  const auto is_unused = [&](const Value* value) {
    if (!value || replaced.contains(value)) return true;
    return std::ranges::count(rewrite.values, value,
                              &std::pair<Value*, Value*>::second) == 0 &&
           std::ranges::all_of(value->uses(), [&](const Use& use) {
             return erased.contains(use.user());
           });
  };
  while (wanted > 0 && !pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!node || !std::ranges::all_of(node->outputs(), is_unused) ||
        !erased.insert(node).second)
      continue;
    if (IsTooWide(*node, target)) return true;
    if (!CheckLegal(*node, target).ok()) --wanted;
    ForEachOperand(*node,
                   [&](Value& value) { pending.push_back(value.producer()); });
  }
  return wanted == 0;
}

}  // namespace

absl::Status CheckWritable(const Node& node, const Target& target) {
  return MayFallBack(node, target) ? absl::OkStatus()
                                   : CheckUnlessForeign(node, target);
}

std::optional<std::string> GrowthOfFallback(
    const check::PendingRewrite& rewrite, const Target& target) {
  if (!target.has_fallback) return std::nullopt;
  size_t count = 0;
  absl::Status first;
  for (const Node& node : rewrite.replacement.nodes()) {
    // What is known ahead of a run will be folded.
    if (!MayFallBack(node, target) || ViewKnown(*node.output(0))) continue;
    const absl::Status status = CheckUnlessForeign(node, target);
    count += status.ok() ? 0 : 1;
    first.Update(status);
  }
  if (ErasesIllegalNodes(rewrite, target, count)) return std::nullopt;
  return std::string(first.message());
}

}  // namespace graphir
