#include "lib/pass/mask_inputs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/pass/onnx_runtimes.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

const Value* MaskOf(const Node& attention) {
  return attention.input(attention.op() == ops::kAttention ? 3 : 5);
}

double Lowest(ElementType element) {
  const int exponent = element == ElementType::kF16 ? 15 : 127;
  if (element == ElementType::kF64)
    return std::numeric_limits<double>::lowest();
  return -std::ldexp(2 - Epsilon(element), exponent);
}

std::vector<Dim> SymbolsIn(Dim size) {
  std::vector<Dim> symbols;
  size.Substitute([&](Dim symbol) { return symbols.emplace_back(symbol); });
  return symbols;
}

void Imply(std::span<const Dim> mask, std::span<const Dim> scores,
           HashMap<Dim, Dim>& sizes) {
  for (size_t i = 1; i <= std::min(mask.size(), scores.size()); ++i) {
    const Dim own = mask[mask.size() - i];
    const Dim other = scores[scores.size() - i];
    if (SymbolsIn(own) == std::vector{own} && other.is_never_negative() &&
        std::ranges::count(SymbolsIn(other), own) == 0)
      sizes.emplace(own, other);
  }
}

}  // namespace

bool IsAttention(const Node& node) {
  return node.op() == ops::kAttention || node.op() == kMultiHeadAttention;
}

HashSet<const Value*> ValuesBehindMasks(std::span<const Node* const> nodes) {
  HashSet<const Value*> values;
  const auto add = [&](const Value* value) {
    if (value && (IsFloat(value->type().element_type()) ||
                  value->type().element_type() == ElementType::kBool))
      values.insert(value);
  };
  for (const Node* node : std::views::reverse(nodes)) {
    if (IsAttention(*node)) {
      add(MaskOf(*node));
    } else if (values.contains(node->output(0))) {
      for (const Value* input : node->inputs()) add(input);
    }
  }
  return values;
}

HashMap<Dim, Dim> ImpliedSizes(std::span<const Node* const> nodes,
                               const HashSet<const Value*>& masks) {
  HashMap<Dim, Dim> sizes;
  for (const Node* node : nodes) {
    if (!ViewArithmetic(*node) && node->op() != ops::kWhere) continue;
    for (const Value* mask : node->inputs()) {
      for (const Value* scores : node->inputs()) {
        if (scores && masks.contains(mask) && !masks.contains(scores))
          Imply(mask->type().dims(), scores->type().dims(), sizes);
      }
    }
  }
  return sizes;
}

Tensor Padded(const Tensor& mask) {
  if (mask.rank() == 0) return mask;
  const ElementType element = mask.element_type();
  const int64_t keys = mask.dims().back();
  std::vector<double> numbers(mask.num_elements());
  for (int64_t i = 0; i < mask.num_elements(); ++i) {
    const int64_t turn = i / keys % 4;
    const bool is_second_round = i / keys / 4 % 2 == 1;
    const bool is_left = i % keys < keys / 2;
    if (turn == 3 || (turn == 1 && !is_left) || (turn == 2 && is_left)) {
      numbers[i] = mask.DoubleAt(i);
    } else if (element == ElementType::kBool) {
      numbers[i] = is_second_round ? 1 : 0;  // Either may be what hides.
    } else {
      numbers[i] = is_second_round ? -HUGE_VAL : Lowest(element);
    }
  }
  return Tensor::FromDoubles(element, mask.dims(), numbers);
}

}  // namespace graphir
