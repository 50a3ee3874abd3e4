#include "lib/edit/size_traces.h"

#include <algorithm>
#include <optional>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "lib/ops/dialect.h"

namespace graphir::edit {
namespace {

// Whether a reshape now mixes elements that it used to keep apart, as those of
// two images, or cuts up what it kept together.
bool RegroupsOtherwise(const SizeChange& data, const SizeChange& result) {
  const std::vector<double> from = LeadingProducts(data.before);
  const std::vector<double> to = LeadingProducts(result.before);
  const std::vector<double> from_now = LeadingProducts(data.after);
  const std::vector<double> to_now = LeadingProducts(result.after);
  // Both shapes had a boundary between axes after that many elements. Sizes of
  // 1 give several places for it, of which one pair must still agree.
  const auto loses_boundary = [&](double product) {
    bool had_one = false;
    for (size_t i = 1; i < data.before.size(); ++i) {
      for (size_t j = 1; j < result.before.size(); ++j) {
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
bool OperandStates(const Node& node, int64_t size) {
  return std::ranges::any_of(node.inputs(), [&](const Value* operand) {
    const bool is_list = operand && operand->type().rank() == 1;
    const std::optional<Ints> list =
        is_list ? ViewInts(*operand) : std::nullopt;
    return list && list->size() > 1 && std::ranges::count(*list, size) > 0;
  });
}

bool AttributeStates(const Node& node, int64_t size) {
  return std::ranges::any_of(node.attributes(), [&](const NamedAttribute& a) {
    if (a.name == "axis" || a.name == "axes") return false;
    if (const Ints* list = a.value.get_if<Ints>())
      return std::ranges::count(*list, size) > 0;
    const auto* number = a.value.get_if<int64_t>();
    return number && *number == size;
  });
}

// For an axis of the data operand whose size has changed.
bool HoldsOldSizeAt(const Node& node, const SizeChange& data,
                    const SizeChange& result, size_t axis, bool is_input) {
  const int64_t size = result.before[axis];
  const bool is_kept = result.after[axis] == size;
  if (HasTrait(node, Trait::kSelects)) {
    // Of a size 1, only the batch tells "all" from "the first" or "the last".
    return is_kept && size == data.before[axis] && (size > 1 || axis == 0);
  }
  // A model may well begin by resizing its input to a size of its own.
  if (size > 1) return is_kept && !is_input && OperandStates(node, size);
  // Exporters write a global pool as one whose window is the whole image.
  return data.before[axis] > 1 && !HasTrait(node, Trait::kAppliesWeights) &&
         AttributeStates(node, data.before[axis]);
}

}  // namespace

std::vector<double> LeadingProducts(const Ints& sizes) {
  std::vector<double> products = {1};
  for (const int64_t size : sizes) products.push_back(products.back() * size);
  return products;
}

bool HoldsOldSize(const Node& node, const SizeChange& data,
                  const SizeChange& result, bool is_input) {
  if (HasTrait(node, Trait::kReshapes) ||
      HasForm(node, Dialect::Form::kDenseOfRows))
    return RegroupsOtherwise(data, result);
  if (data.before.size() != result.before.size()) return false;
  for (size_t axis = 0; axis < data.before.size(); ++axis) {
    if (data.before[axis] != data.after[axis] &&
        HoldsOldSizeAt(node, data, result, axis, is_input))
      return true;
  }
  return false;
}

bool RestoresOldSize(const Node& node, const SizeChange& operand,
                     const SizeChange& result) {
  const bool broadcasts = HasTrait(node, Trait::kElementwise) ||
                          HasTrait(node, Trait::kAppliesWeights);
  if (!broadcasts || operand.before.size() > result.before.size()) return false;
  const size_t added_axes = result.before.size() - operand.before.size();
  for (size_t axis = 0; axis < operand.before.size(); ++axis) {
    const int64_t size = operand.before[axis];
    if (size > 1 && operand.after[axis] == 1 &&
        result.after[added_axes + axis] == size)
      return true;
  }
  return false;
}

}  // namespace graphir::edit
