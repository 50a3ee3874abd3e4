#include "passes/common/sequences.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "graphir/ops/layout_views.h"
#include "graphir/pass/node_reader.h"
#include "passes/common/values.h"

namespace graphir {
namespace {

constexpr int64_t kMostParts = 1 << 16;
constexpr int64_t kMostFewItems = 1024;
// An edit whose result has other uses may be listed again for each of those.
constexpr int64_t kCostOfSharedEdit = 32;

const Op kConstruct("SequenceConstruct");
const Op kEmpty("SequenceEmpty");
const Op kErase("SequenceErase");
const Op kInsert("SequenceInsert");
const Op kSplitToSequence("SplitToSequence");

bool Is(const Node* node, Op op) { return node && Applies(*node, op); }

bool IsEdit(const Node* node) {
  return (Is(node, kErase) || (Is(node, kInsert) && node->input(1))) &&
         node->input(0);
}

const Value* PositionOf(const Node& edit) {
  return edit.input(edit.op() == kInsert ? 2 : 1);
}

// The specification ignores `keepdims` beside any `split`, and ONNX Runtime
// only beside a list. PyTorch's `unbind` relies on that.
bool DropsAxis(const Node& split) {
  return split.attributes().GetOr<int64_t>("keepdims", 1) == 0 &&
         (!split.input(1) || split.input(1)->type().rank() == 0);
}

std::optional<Ints> LengthsOfParts(const Node& split) {
  const auto stated = split.attributes().GetOr<int64_t>("axis", 0);
  const Value* given = split.input(1);
  const auto axis = split.input(0) && stated
                        ? NormalizeAxis(*stated, split.input(0)->type())
                        : std::nullopt;
  const std::optional<Tensor> data =
      given ? ViewKnown(*given) : Tensor::Scalar(ElementType::kI64, 1);
  if (!axis || !data || !IsInteger(data->element_type()) ||
      data->num_elements() == 0 || data->num_elements() > kMostParts)
    return std::nullopt;
  if (data->rank() > 0) return data->ToInts();
  const int64_t whole = DimsOf(split.input(0))[*axis].size();
  const int64_t each = data->IntAt(0);
  if (whole <= 0 || each <= 0 || whole / each > kMostParts) return std::nullopt;
  Ints lengths(whole / each, each);
  if (whole % each != 0) lengths.push_back(whole % each);
  return lengths;
}

Values PartsOf(const Node& split, Emitter& emit) {
  const NodeReader node(split);
  const std::optional<Ints> lengths = LengthsOfParts(split);
  if (!lengths) Refuse("needs parts whose sizes are known ahead of a run");
  const int64_t axis = node.Axis(node.Int("axis"));
  Values parts = emit.Split(node[0], axis, *lengths);
  if (!DropsAxis(split)) return parts;
  RequireWellFormed(std::ranges::count(*lengths, 1) == std::ssize(*lengths));
  for (Value*& part : parts) part = emit.Squeeze(part, {axis});
  return parts;
}

// `position` counted from the front, if it is known and at most `last`.
std::optional<int64_t> PlaceIn(int64_t count, const Value& position,
                               int64_t last) {
  const Ints known = ViewInts(position).value_or(Ints());
  if (known.size() != 1 || known[0] < -count || known[0] > last)
    return std::nullopt;
  return known[0] < 0 ? known[0] + count : known[0];
}

int64_t RequirePlace(int64_t count, const Value* position, int64_t last) {
  const std::optional<int64_t> place =
      position ? PlaceIn(count, *position, last) : last;
  if (!place || *place < 0)
    Refuse("needs a constant position within its sequence");
  return *place;
}

Values ItemsOf(const Value& sequence, Emitter& emit) {
  std::vector<const Node*> edits;
  const Node* node = sequence.producer();
  for (; IsEdit(node); node = node->input(0)->producer()) edits.push_back(node);
  Values items;
  if (Is(node, kConstruct)) {
    items.assign(node->inputs().begin(), node->inputs().end());
  } else if (Is(node, kSplitToSequence)) {
    items = PartsOf(*node, emit);
  } else {
    Require(Is(node, kEmpty),
            "needs a sequence whose items are known ahead of a run");
  }
  emit.rewrite().Cover(*node);
  for (const Node* edit : std::views::reverse(edits)) {
    emit.rewrite().Cover(*edit);
    const int64_t count = std::ssize(items);
    if (edit->op() == kErase) {
      items.erase(items.begin() +
                  RequirePlace(count, PositionOf(*edit), count - 1));
    } else {
      items.insert(
          items.begin() + RequirePlace(count, PositionOf(*edit), count),
          edit->input(1));
    }
  }
  RequireWellFormed(std::ranges::count(items, nullptr) == 0);
  return items;
}

}  // namespace

bool HasFewKnownItems(const Value& sequence) {
  int64_t cost = 0;
  const Graph& graph = sequence.graph();
  const Node* node = sequence.producer();
  // If it is edited further, later readers will list these edits again.
  const bool goes_on =
      IsEdit(node) &&
      std::ranges::any_of(sequence.uses() | std::views::take(kMostFewItems),
                          [](const Use& use) { return IsEdit(use.user()); });
  for (; IsEdit(node) && cost <= kMostFewItems;
       node = ProducerIn(graph, *node->input(0))) {
    if (PositionOf(*node) && !ViewInts(*PositionOf(*node))) return false;
    cost += node->input(0)->has_one_use() && !goes_on ? 1 : kCostOfSharedEdit;
  }
  if (!Is(node, kSplitToSequence))
    return Is(node, kConstruct) || Is(node, kEmpty);
  // Runtimes differ on this one.
  if (node->input(1) && DropsAxis(*node)) return false;
  // If it stayed for another use, the tensor would be split twice.
  for (const Use& use : node->output(0)->uses()) {
    const Node* user = use.user();
    const bool is_reader = Is(user, kSequenceAt)
                               ? user->input(1) && ViewInts(*user->input(1))
                               : Is(user, kConcatFromSequence) ||
                                     Is(user, kSequenceLength) || IsEdit(user);
    if (++cost > 2 * kMostFewItems || !is_reader || &user->graph() != &graph)
      return false;
  }
  const std::optional<Ints> lengths = LengthsOfParts(*node);
  return lengths && std::ssize(*lengths) <= kMostFewItems;
}

int64_t CountEdits(const Value& sequence) {
  int64_t count = 0;
  for (const Node* node = sequence.producer(); IsEdit(node);
       node = node->input(0)->producer())
    ++count;
  return count;
}

Value* WriteSequenceReader(const Node& reader, Emitter& emit) {
  const NodeReader node(reader);
  const bool picks = reader.op() == kSequenceAt;
  Require(!picks || ViewInts(*node[1]), "needs a constant position");
  Values items = ItemsOf(*node[0], emit);
  const int64_t count = std::ssize(items);
  if (reader.op() == kSequenceLength) return emit.Scalar(count);
  if (!picks) {
    const int64_t axis = node.Int("axis");
    for (Value*& item : items)
      item = node.Flag("new_axis") ? emit.Unsqueeze(item, {axis}) : item;
    return emit.Concat(items, axis);
  }
  for (const Use& use : node[0]->uses()) {
    const Node* other = use.user();
    if (other == &reader || !Is(other, kSequenceAt) || use.index() != 0 ||
        &other->graph() != &reader.graph() || !other->input(1))
      continue;
    if (const auto place = PlaceIn(count, *other->input(1), count - 1))
      emit.rewrite().Replace(other->output(0), items[*place]);
  }
  return items[RequirePlace(count, node[1], count - 1)];
}

}  // namespace graphir
