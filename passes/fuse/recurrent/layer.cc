#include "passes/fuse/recurrent/layer.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace graphir::recurrent {
namespace {

Value* Packed(const std::vector<AffineWeights>& gates, size_t operand,
              const RecurrenceMatch& match, Emitter& emit) {
  std::vector<double> numbers;
  for (const AffineWeights& gate : gates)
    std::ranges::copy(gate.matrices[operand], std::back_inserter(numbers));
  const int64_t rows = std::ssize(gates) * match.units;
  return emit.Constant(
      Tensor::FromDoubles(ElementOf(match.sequence),
                          {1, rows, std::ssize(numbers) / rows}, numbers));
}

// B has two halves. Where the operator only adds them, the second holds the
// rounding error of the first, so that a sum of two biases loses no precision.
Value* Biases(const std::vector<AffineWeights>& gates,
              std::span<const double> state_bias, ElementType element,
              Emitter& emit) {
  std::vector<double> numbers;
  std::vector<double> second;
  for (const AffineWeights& gate : gates) {
    for (const double bias : gate.bias) {
      numbers.push_back(RoundTo(element, bias));
      second.push_back(std::isfinite(bias) ? bias - numbers.back() : 0);
    }
  }
  std::ranges::copy_backward(state_bias, second.end());
  numbers.insert(numbers.end(), second.begin(), second.end());
  if (std::ranges::count(numbers, 0) == std::ssize(numbers)) return nullptr;
  return emit.Constant(
      Tensor::FromDoubles(element, {1, std::ssize(numbers)}, numbers));
}

}  // namespace

Values EmitLayer(Op op, const std::vector<AffineWeights>& gates,
                 Attributes attributes, const RecurrenceMatch& match,
                 Emitter& emit, std::span<const double> state_bias) {
  Values inputs = {match.sequence, Packed(gates, 0, match, emit),
                   Packed(gates, 1, match, emit),
                   Biases(gates, state_bias, ElementOf(match.sequence), emit),
                   nullptr};
  inputs.insert(inputs.end(), match.states.begin(), match.states.end());
  while (!inputs.back()) inputs.pop_back();
  if (match.reversed) attributes.Set("direction", "reverse");
  return emit.Emit(
      {op, std::move(inputs), std::move(attributes), 1 + match.states.size()});
}

}  // namespace graphir::recurrent
