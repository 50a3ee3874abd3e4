#include "passes/legalize/appends.h"

#include <ranges>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "passes/common/sequences.h"

namespace graphir::legalize {
namespace {

constexpr size_t kLongestCheckedSequence = 64;

const Op kSequenceConstruct("SequenceConstruct");
const Op kSequenceEmpty("SequenceEmpty");
const Op kSequenceInsert("SequenceInsert");

bool IsAppend(const Node* node) {
  return node && Applies(*node, kSequenceInsert) && node->input(0) &&
         node->input(1) && !node->input(2) && node->output(0);
}

}  // namespace

std::optional<int64_t> ConstantIndex(const Value& position, int64_t count) {
  const Ints known = ViewInts(position).value_or(Ints());
  if (known.size() != 1 || known[0] < -count || known[0] >= count)
    return std::nullopt;
  return known[0] < 0 ? known[0] + count : known[0];
}

std::optional<Appends::Prefix> Appends::StartList(const Node* node) {
  if (!node ||
      !(Applies(*node, kSequenceEmpty) || Applies(*node, kSequenceConstruct)))
    return std::nullopt;
  std::vector<Slot>& list = lists_.emplace_back();
  for (size_t i = 0; i < node->inputs().size(); ++i)
    list.push_back({node->id(), i});
  return Prefix{lists_.size() - 1, list.size()};
}

std::optional<Appends::Prefix> Appends::PrefixOf(const Value& sequence) {
  std::vector<const Node*> appends;
  const Value* start = &sequence;
  for (; !prefixes_.contains(start->id()) && IsAppend(start->producer());
       start = start->producer()->input(0))
    appends.push_back(start->producer());
  const auto [known, is_new] = prefixes_.try_emplace(start->id());
  if (is_new) known->second = StartList(start->producer());
  std::optional<Prefix> prefix = known->second;
  for (const Node* append : std::views::reverse(appends)) {
    // The sequence forks: another append has already extended this prefix.
    if (prefix && lists_[prefix->list].size() != prefix->length) prefix.reset();
    if (prefix) {
      lists_[prefix->list].push_back({append->id(), 1});
      ++prefix->length;
    }
    prefixes_[append->output(0)->id()] = prefix;
  }
  return prefix;
}

bool Appends::Resolve(Node& node, PassContext& context) {
  const bool is_length = Applies(node, kSequenceLength);
  if (!(is_length || (Applies(node, kSequenceAt) && node.input(1))) ||
      !node.input(0) || !node.output(0) || node.output(0)->is_pinned())
    return false;
  const std::optional<Prefix> prefix = PrefixOf(*node.input(0));
  if (!prefix || prefix->length <= kLongestCheckedSequence) return false;
  const auto length = static_cast<int64_t>(prefix->length);
  Value* result = nullptr;
  if (is_length) {
    result =
        &node.graph().AddConstant(Tensor::Scalar(ElementType::kI64, length));
  } else if (const auto index = ConstantIndex(*node.input(1), length)) {
    const Slot slot = lists_[prefix->list][*index];
    result = context.module().FindNode(slot.node)->input(slot.input);
  }
  if (!result) return false;
  context.Count(node.op().name());
  node.output(0)->ReplaceAllUsesWith(*result);
  context.effects().EraseDead(context.module(), {node.id()});
  return true;
}

}  // namespace graphir::legalize
