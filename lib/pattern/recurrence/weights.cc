#include "lib/pattern/recurrence/weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace graphir::recurrence {
namespace {

using Blocks = std::vector<Block>;

std::vector<double> Assembled(const Blocks& blocks, int64_t rows,
                              int64_t columns) {
  std::vector<double> numbers(rows * columns);
  for (const auto& [matrix, scale, first_column] : blocks) {
    for (int64_t row = 0; row < rows; ++row) {
      double* out = &numbers[row * columns + first_column];
      for (int64_t column = 0; column < matrix.columns(); ++column)
        out[column] += scale * matrix.At(row, column);
    }
  }
  return numbers;
}

bool AreEqual(const Blocks& a, const Blocks& b, int64_t rows, int64_t columns) {
  const auto alias = [](const Block& x, const Block& y) {
    return x.matrix.Aliases(y.matrix) && x.scale == y.scale &&
           x.first_column == y.first_column;
  };
  return std::ranges::equal(a, b, alias) ||
         Assembled(a, rows, columns) == Assembled(b, rows, columns);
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

bool LayersAgree(std::span<Value* const> states, const LayerWeights& first,
                 const LayerWeights& rest, const Weights& all) {
  std::optional<bool> biases_agree;
  for (size_t i = 0; i < rest.blocks.size(); ++i) {
    const LayerOperand& operand = rest.layer->operands[i];
    Blocks blocks;
    for (size_t j = 0; j < first.blocks.size(); ++j) {
      if (first.layer->operands[j] == operand) blocks = first.blocks[j];
    }
    Value* state = operand.state ? states[*operand.state] : nullptr;
    if (operand.state && !state) continue;
    if (!state || !blocks.empty()) {
      if (!AreEqual(blocks, rest.blocks[i], all.units,
                    state ? all.units : all.input_size))
        return false;
      continue;
    }
    const auto constant = ConstantMatrix::Read(state, {});
    if (!constant || operand.gate || constant->columns() != all.units ||
        !constant->HasEqualRows())
      return false;
    biases_agree =
        IsFolded(first.bias, rest.bias, rest.blocks[i], *constant, all.element);
  }
  return biases_agree.value_or(AreClose(first.bias, rest.bias, all.element));
}

}  // namespace

std::map<std::string, AffineWeights> Weights::Assemble() const {
  std::map<std::string, AffineWeights> all;
  for (const auto& [name, each] : layers) {
    all[name].bias = each.bias;
    for (size_t i = 0; i < each.blocks.size(); ++i)
      all[name].matrices.push_back(
          Assembled(each.blocks[i], units,
                    each.layer->operands[i].state ? units : input_size));
  }
  return all;
}

bool AgreeAt(std::span<Value* const> states, const Weights& first,
             const Weights& rest) {
  const bool may_differ_in_form = std::ranges::count(states, nullptr) > 0;
  return first.element == rest.element && first.units == rest.units &&
         first.input_size == rest.input_size &&
         std::ranges::all_of(first.layers, [&](const auto& entry) {
           const auto other = rest.layers.find(entry.first);
           return other != rest.layers.end() &&
                  (may_differ_in_form ||
                   entry.second.layer == other->second.layer) &&
                  LayersAgree(states, entry.second, other->second, rest);
         });
}

}  // namespace graphir::recurrence
