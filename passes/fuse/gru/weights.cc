#include "passes/fuse/gru/weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace graphir::gru {
namespace {

using Blocks = std::vector<Block>;

// Appends a row-major matrix.
void Assemble(const Blocks& blocks, int64_t rows, int64_t columns,
              std::vector<double>& numbers) {
  const size_t start = numbers.size();
  numbers.resize(start + rows * columns);
  for (const auto& [matrix, scale, first_column] : blocks) {
    for (int64_t row = 0; row < rows; ++row) {
      double* out = &numbers[start + row * columns + first_column];
      for (int64_t column = 0; column < matrix.columns(); ++column)
        out[column] += scale * matrix.At(row, column);
    }
  }
}

Tensor Pack(const Weights& weights, Blocks GateWeights::* side,
            int64_t columns) {
  std::vector<double> numbers;
  for (const GateWeights& gate : weights.gates)
    Assemble(gate.*side, weights.hidden_size, columns, numbers);
  return Tensor::FromDoubles(weights.element,
                             {1, 3 * weights.hidden_size, columns}, numbers);
}

bool AreEqual(const Blocks& a, const Blocks& b, int64_t rows, int64_t columns) {
  const auto alias = [](const Block& x, const Block& y) {
    return x.matrix.Aliases(y.matrix) && x.scale == y.scale &&
           x.first_column == y.first_column;
  };
  if (std::ranges::equal(a, b, alias)) return true;
  std::vector<double> first;
  std::vector<double> second;
  Assemble(a, rows, columns, first);
  Assemble(b, rows, columns, second);
  return first == second;
}

// An exporter may have added two biases in one step, and rounded the sum.
bool AreClose(const std::vector<double>& a, const std::vector<double>& b,
              ElementType element) {
  const double epsilon = Epsilon(element);
  return std::ranges::equal(a, b, [&](double x, double y) {
    return x == y ||
           std::abs(x - y) <= epsilon * std::min(std::abs(x), std::abs(y));
  });
}

// Whether `folded` is `bias + blocks x state`, but for the exporter's rounding.
bool IsFolded(const std::vector<double>& folded, std::vector<double> bias,
              const Blocks& blocks, const ConstantMatrix& state,
              ElementType element) {
  // Each partial sum is rounded, but the errors mostly cancel.
  constexpr double kUlps = 4;
  if (folded.size() != bias.size()) return false;
  for (int64_t row = 0; row < std::ssize(bias); ++row) {
    double magnitude = std::abs(bias[row]);
    for (const Block& block : blocks) {
      for (int64_t i = 0; i < block.matrix.columns(); ++i) {
        const double term =
            block.scale * block.matrix.At(row, i) * state.At(0, i);
        bias[row] += term;
        magnitude += std::abs(term);
      }
    }
    if (!(std::abs(folded[row] - bias[row]) <=
          kUlps * Epsilon(element) * magnitude))
      return false;
  }
  return true;
}

bool IsZero(const std::vector<double>& numbers) {
  return std::ranges::all_of(numbers, [](double x) { return x == 0; });
}

}  // namespace

Tensor Weights::InputMatrix() const {
  return Pack(*this, &GateWeights::input, input_size);
}

Tensor Weights::StateMatrix() const {
  return Pack(*this, &GateWeights::state, hidden_size);
}

// B has two halves, Wb and Rb. Where the operator only adds them, Rb holds the
// rounding error of Wb, so that a sum of two biases loses no precision.
std::optional<Tensor> Weights::Biases() const {
  std::vector<double> numbers;
  std::vector<double> second;
  for (const GateWeights& gate : gates) {
    for (const double bias : gate.bias) {
      numbers.push_back(RoundTo(element, bias));
      second.push_back(std::isfinite(bias) ? bias - numbers.back() : 0);
    }
  }
  if (reset_after) std::ranges::copy(gated_bias, second.end() - hidden_size);
  numbers.insert(numbers.end(), second.begin(), second.end());
  if (IsZero(numbers)) return std::nullopt;
  return Tensor::FromDoubles(element, {1, 6 * hidden_size}, numbers);
}

bool AreSame(const Weights& a, const Weights& b) {
  const auto same_state = [&](const GateWeights& x, const GateWeights& y) {
    return AreEqual(x.state, y.state, a.hidden_size, a.hidden_size);
  };
  return a.reset_after == b.reset_after && AgreeAtZeroState(a, b) &&
         std::ranges::equal(a.gates, b.gates, same_state);
}

bool AgreeAtZeroState(const Weights& first, const Weights& rest) {
  const auto same = [&](const GateWeights& x, const GateWeights& y) {
    return x.bias.empty() ||
           (AreClose(x.bias, y.bias, first.element) &&
            AreEqual(x.input, y.input, first.hidden_size, first.input_size));
  };
  return first.element == rest.element &&
         first.hidden_size == rest.hidden_size &&
         first.input_size == rest.input_size &&
         AreClose(first.gated_bias, rest.gated_bias, first.element) &&
         std::ranges::equal(first.gates, rest.gates, same);
}

bool AgreeAtState(Weights first, const Weights& rest,
                  const ConstantMatrix& state) {
  if (state.columns() != rest.hidden_size || !state.HasEqualRows())
    return false;
  for (const Gate role : {kUpdate, kReset, kCandidate}) {
    GateWeights& gate = first.gates[role];
    if (!gate.state.empty()) continue;
    const bool is_gated = role == kCandidate;
    if (is_gated && !rest.reset_after) return false;
    std::vector<double>& folded = is_gated ? first.gated_bias : gate.bias;
    const std::vector<double>& bias =
        is_gated ? rest.gated_bias : rest.gates[role].bias;
    gate.state = rest.gates[role].state;
    if (!IsFolded(folded, bias, gate.state, state, rest.element)) return false;
    folded = bias;
  }
  return AreSame(first, rest);
}

}  // namespace graphir::gru
