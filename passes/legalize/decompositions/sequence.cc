// Operators that read a sequence, where the nodes that built it show its items.

#include <algorithm>

#include "graphir/ops/layout_views.h"
#include "passes/legalize/appends.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

constexpr std::string_view kUnknownItems =
    "needs a sequence whose items are known ahead of a run";
constexpr std::string_view kUnknownPosition = "needs a constant position";

bool Is(const Node* node, std::string_view op) {
  return node && node->op().domain().empty() && node->op().name() == op;
}

Values PartsOf(Decomposer& s, const Node& split) {
  constexpr int64_t kMostParts = 1 << 16;
  Value* whole = split.input(0);
  Ints sizes = SizesOf(whole);
  const int64_t axis =
      AxisIn(split.attributes().GetOr<int64_t>("axis", 0).value_or(0),
             std::ssize(sizes));
  const int64_t length = sizes[axis];
  Require(length <= kMostParts, "needs too many items");
  if (const Value* given = split.input(1)) {
    Ints lengths = ViewInts(*given).value_or(Ints());
    Require(!lengths.empty(), kUnknownItems);
    if (given->type().rank() == 0) {
      const int64_t each = lengths.front();
      RequireWellFormed(each > 0);
      lengths.assign(length / each, each);
      if (length % each != 0) lengths.push_back(length % each);
    }
    return s.Split(whole, axis, lengths);
  }
  Values parts = s.Split(whole, axis, Ints(length, 1));
  if (split.attributes().GetOr<int64_t>("keepdims", 1) != 0) return parts;
  sizes.erase(sizes.begin() + axis);
  for (Value*& part : parts) part = s.Reshape(part, sizes);
  return parts;
}

// `position` counted from the front. It may be `count`, to insert at the end.
int64_t PlaceIn(int64_t count, const Value& position) {
  const Ints known = ViewInts(position).value_or(Ints());
  Require(known.size() == 1, kUnknownPosition);
  RequireWellFormed(known[0] >= -count && known[0] <= count);
  return known[0] < 0 ? known[0] + count : known[0];
}

Values ItemsOf(Decomposer& s) {
  std::vector<const Node*> insertions;
  const Node* node = s.input(0)->producer();
  for (; Is(node, "SequenceInsert") && node->input(0) && node->input(1);
       node = node->input(0)->producer()) {
    s.rewrite().Cover(*node);
    insertions.push_back(node);
  }
  // The numeric check runs every insertion again for each reader.
  constexpr int64_t kCostOfInsertion = 4096;
  s.Spend(kCostOfInsertion * std::ssize(insertions));
  Values items;
  if (Is(node, "SequenceConstruct")) {
    items.assign(node->inputs().begin(), node->inputs().end());
  } else if (Is(node, "SplitToSequence")) {
    items = PartsOf(s, *node);
  } else {
    Require(Is(node, "SequenceEmpty"), kUnknownItems);
  }
  s.rewrite().Cover(*node);
  std::ranges::reverse(insertions);
  for (const Node* insertion : insertions) {
    const Value* position = insertion->input(2);
    const int64_t count = std::ssize(items);
    items.insert(items.begin() + (position ? PlaceIn(count, *position) : count),
                 insertion->input(1));
  }
  RequireWellFormed(std::ranges::count(items, nullptr) == 0);
  return items;
}

// Also replaces every other SequenceAt of the same sequence, as listing the
// items for each of them would take quadratic time.
Values SequenceAt(Decomposer& s) {
  Require(ViewInts(*s.input(1)).has_value(), kUnknownPosition);
  const Values items = ItemsOf(s);
  const int64_t count = std::ssize(items);
  for (const Use& use : s.input(0)->uses()) {
    const Node* other = use.user();
    if (other == &s.node() || !Is(other, "SequenceAt") || use.index() != 0 ||
        &other->graph() != &s.node().graph() || !other->input(1))
      continue;
    if (const auto index = ConstantIndex(*other->input(1), count))
      s.rewrite().Replace(other->output(0), items[*index]);
  }
  return {At(items, PlaceIn(count, *s.input(1)))};
}

Values SequenceLength(Decomposer& s) {
  return {s.Scalar(std::ssize(ItemsOf(s)))};
}

Values ConcatFromSequence(Decomposer& s) {
  Values items = ItemsOf(s);
  const int64_t axis = s.Int("axis", 0);
  if (s.Flag("new_axis")) {
    for (Value*& item : items) item = s.Unsqueeze(item, {axis});
  }
  return {s.Concat(items, axis)};
}

}  // namespace

Table SequenceRows() {
  return {{Op("ConcatFromSequence"), ConcatFromSequence},
          {Op("SequenceAt"), SequenceAt},
          {Op("SequenceLength"), SequenceLength}};
}

}  // namespace graphir::legalize
