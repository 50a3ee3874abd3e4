#include "passes/fuse/recurrent/layer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "graphir/ops/views.h"
#include "graphir/support/status.h"

namespace graphir::recurrent {
namespace {

Value* Packed(const std::vector<Gate>& gates,
              std::span<const double> Gate::* side,
              const RecurrenceMatch& match, Emitter& emit) {
  std::vector<double> numbers;
  for (const Gate& gate : gates)
    numbers.insert(numbers.end(), (gate.*side).begin(), (gate.*side).end());
  const int64_t rows = std::ssize(gates) * match.units;
  return emit.Constant(
      Tensor::FromDoubles(ElementOf(match.sequence),
                          {1, rows, std::ssize(numbers) / rows}, numbers));
}

// B has two halves. Where the operator only adds them, the second holds the
// rounding error of the first, so that a sum of two biases loses no precision.
Value* Biases(const std::vector<Gate>& gates, ElementType element,
              Emitter& emit) {
  std::vector<double> numbers;
  std::vector<double> second;
  for (const Gate& gate : gates) {
    for (const double bias : gate.bias) {
      numbers.push_back(RoundTo(element, bias));
      if (gate.state_bias.empty())
        second.push_back(std::isfinite(bias) ? bias - numbers.back() : 0);
    }
    second.insert(second.end(), gate.state_bias.begin(), gate.state_bias.end());
  }
  numbers.insert(numbers.end(), second.begin(), second.end());
  if (std::ranges::count(numbers, 0) == std::ssize(numbers)) return nullptr;
  return emit.Constant(
      Tensor::FromDoubles(element, {1, std::ssize(numbers)}, numbers));
}

}  // namespace

Gate GateOf(const RecurrenceMatch& match, const std::string& name) {
  const AffineWeights& weights = match.weights.at(name);
  return {weights.matrices.front(), weights.matrices.back(), weights.bias};
}

Values EmitLayer(Op op, const std::vector<Gate>& gates, Attributes attributes,
                 const RecurrenceMatch& match, Emitter& emit) {
  Values inputs = {match.sequence,
                   Packed(gates, &Gate::input_weights, match, emit),
                   Packed(gates, &Gate::state_weights, match, emit),
                   Biases(gates, ElementOf(match.sequence), emit), nullptr};
  inputs.insert(inputs.end(), match.states.begin(), match.states.end());
  while (!inputs.back()) inputs.pop_back();
  if (match.reversed) attributes.Set("direction", "reverse");
  return emit.Emit(
      {op, std::move(inputs), std::move(attributes), 1 + match.states.size()});
}

Pass FusionOf(const Recurrence& recurrence, Op op) {
  const auto run = [op, fuse = ApplyRecurrence(recurrence)](
                       PassContext& context) -> Pass::Result {
    const Pass shorten =
        Pass::OnEachNode("", std::bind_front(TakeLastState, op));
    GRAPHIR_ASSIGN_OR_RETURN(
        const bool shortened,
        MayHaveOperator(context.module(), op) ? shorten.Run(context) : false);
    GRAPHIR_ASSIGN_OR_RETURN(const bool fused, fuse.Run(context));
    return shortened || fused;
  };
  return Pass("fuse-" + recurrence.name, run).KeepingTypes();
}

}  // namespace graphir::recurrent
