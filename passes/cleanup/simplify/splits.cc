// Turns the Slices that cut one axis into all of its parts into a Split.

#include <algorithm>
#include <optional>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"

namespace graphir::simplify {
namespace {

// It bounds the search, and no target finds a Split of so many too wide.
constexpr int kMostParts = 7;
constexpr int kMostUses = 16;

struct Cut : PartView {
  Node* slice;
};

std::optional<Cut> CutOf(Node& node, const Value& whole) {
  const auto part = KindOf(node) == ops::kSlice && node.output(0)
                        ? ViewPart(*node.output(0))
                        : std::nullopt;
  if (!part || part->input != &whole || part->step != 1 ||
      !HasOrdinaryOutputs(node) || node.is_dead())
    return std::nullopt;
  return Cut{*part, &node};
}

}  // namespace

Pass::Result JoinSlices(Node& node, PassContext& context) {
  Value& whole = *node.input(0);
  const ElementType type = whole.type().element_type();
  const std::optional<Cut> last = CutOf(node, whole);
  if (!last || (type != ElementType::kF32 && type != ElementType::kF16))
    return false;
  std::vector<Cut> parts = {*last};
  int uses = 0;
  for (const Use& use : whole.uses()) {
    Node* user = use.user();
    if (++uses > kMostUses) return false;
    if (!user || user == &node || &user->graph() != &node.graph() ||
        !user->IsBefore(node))
      continue;
    const std::optional<Cut> part = CutOf(*user, whole);
    if (part && part->axis == last->axis) parts.push_back(*part);
  }
  std::ranges::sort(parts, {}, &Cut::start);
  std::vector<int64_t> sizes;
  int64_t end = 0;
  for (const Cut& part : parts) {
    if (part.start != end) return false;
    end += part.size;
    sizes.push_back(part.size);
  }
  if (parts.size() < 2 || parts.size() > kMostParts || last->whole != end)
    return false;
  if (builtins::IsBuiltin(node) && !builtins::IsBetterAsSplit(sizes))
    return false;
  Rewrite rewrite(context, node, "chain.split");
  const std::vector<Value*> results =
      rewrite.Emit({ops::kSplit,
                    {&whole, rewrite.Constant(Tensor::Int64s(sizes))},
                    {{"axis", static_cast<int64_t>(last->axis)}},
                    parts.size()});
  // A target may write a Split as Slices again.
  if (results.front()->producer() != results.back()->producer()) return false;
  for (size_t i = 0; i < parts.size(); ++i)
    rewrite.Replace(parts[i].slice->output(0), results[i]);
  return rewrite.Commit();
}

}  // namespace graphir::simplify
