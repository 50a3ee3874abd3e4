#include "passes/cleanup/simplify/half_chains.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"

namespace graphir::simplify {
namespace {

bool IsHalf(const Value* value) {
  return value && value->type().element_type() == ElementType::kF16;
}

Tensor Converted(const Tensor& data, ElementType element) {
  std::vector<double> numbers = data.ToDoubles();
  return Tensor::FromDoubles(element, data.dims(), numbers)
      .WithNotes(data.notes());
}

// A sum of products hides the loss of its smallest weights.
bool IsOnlySummed(const Value& value) {
  return std::ranges::all_of(value.uses(), [](const Use& use) {
    return use.user() && HasTrait(*use.user(), Trait::kAppliesWeights);
  });
}

// Whether no number overflows, or is so small that it loses digits.
bool FitsInHalf(const Tensor& data, const Value& value) {
  double largest = 0;
  const bool is_summed = IsOnlySummed(value);
  for (int64_t i = 0; is_summed && i < data.num_elements(); ++i)
    largest = std::max(largest, std::abs(data.DoubleAt(i)));
  for (int64_t i = 0; i < data.num_elements(); ++i) {
    const double number = data.DoubleAt(i);
    const double error = std::abs(RoundTo(ElementType::kF16, number) - number);
    if (error >
        Epsilon(ElementType::kF16) * std::max(largest, std::abs(number)))
      return false;
  }
  return true;
}

}  // namespace

std::optional<OperandData> HalfChains::OperandsOf(const Node& node) const {
  if (node.inputs().empty() || !node.regions().empty()) return std::nullopt;
  // Most nodes end here, before anything is allocated.
  if (const Value* first = node.input(0);
      first && !unrounded_.contains(first->id()) && !ViewConstant(*first))
    return std::nullopt;
  OperandData operands;
  bool widens = false;
  for (const Value* input : node.inputs()) {
    std::optional<Tensor>& data = operands.emplace_back();
    if (!input) continue;
    const auto known = unrounded_.find(input->id());
    const bool is_unrounded =
        known != unrounded_.end() && node.op().name() != "BitCast";
    data = is_unrounded ? known->second : ViewConstant(*input);
    if (!data) return std::nullopt;
    widens |= is_unrounded;
  }
  widens |= node.op().domain().empty() && IsHalf(node.output(0)) &&
            !HasTrait(node, Trait::kNoArithmetic);
  for (std::optional<Tensor>& data : operands) {
    if (widens && data && data->element_type() == ElementType::kF16)
      data = Converted(*data, ElementType::kF32);
  }
  return operands;
}

std::optional<std::vector<Tensor>> HalfChains::Round(
    const Node& node, const std::vector<Tensor>& results) {
  std::vector<Tensor> rounded = results;
  bool fits = true;
  for (const Value* output : node.outputs()) {
    Tensor& data = rounded[output->index()];
    if (!IsHalf(output) || data.element_type() != ElementType::kF32) continue;
    // Rounding is what a Cast is for.
    if (!ViewCast(node)) {
      fits &= FitsInHalf(data, *output);
      if (!IsOnlySummed(*output))
        unrounded_.insert_or_assign(output->id(), data);
    }
    data = Converted(data, ElementType::kF16);
  }
  for (const Value* input : node.inputs()) {
    if (input && input->has_one_use()) unrounded_.erase(input->id());
  }
  if (!fits) return std::nullopt;
  return rounded;
}

void HalfChains::Transfer(const Value& result, const Value& constant) {
  const auto known = unrounded_.find(result.id());
  if (known == unrounded_.end()) return;
  Tensor data = std::move(known->second);
  unrounded_.erase(known);
  unrounded_.emplace(constant.id(), std::move(data));
}

}  // namespace graphir::simplify
