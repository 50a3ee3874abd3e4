// What arithmetic does to the elements of shape tensors.

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/ops/builtin_ops.h"
#include "lib/ops/dims.h"

namespace graphir {
namespace {

using Operands = std::span<const Dim>;

// Both give 1 or 0, or an unknown Dim if the answer depends on the run.
Dim IsAtLeast(Dim a, Dim b) {
  if ((a - b).is_never_negative()) return 1;
  return (b - a - 1).is_never_negative() ? Dim(0) : Dim();
}

Dim IsEqual(Dim a, Dim b) {
  if (a - b == 0) return 1;
  return IsAtLeast(a, b) == 0 || IsAtLeast(b, a) == 0 ? Dim(0) : Dim();
}

Dim Choose(Operands x) {
  if (x[0].has_size()) return x[0] == 0 ? x[2] : x[1];
  return x[1] == x[2] ? x[1] : Dim();
}

// Runs `rule` after the type rule that the operators have.
void Extend(OpTable& table, std::string_view names, const TypeRule& rule) {
  table.Edit(names, [&](OpInfo& info) {
    info.infer_types = [rule, types = info.infer_types](TypeContext& c) {
      types(c);
      rule(c);
    };
  });
}

void AddElementwise(OpTable& table, std::string_view names, size_t arity,
                    Dim (*compute)(Operands)) {
  Extend(table, names, [=](TypeContext& c) {
    if (c.node().inputs().size() != arity) return;
    std::vector<Dims> inputs;
    size_t length = 1;
    for (size_t i = 0; i < arity; ++i) {
      std::optional<Dims> input = c.elements(i);
      if (!input) return;
      if (input->size() != 1) {
        if (length != 1 && length != input->size()) return;
        length = input->size();
      }
      inputs.push_back(*std::move(input));
    }
    Dims results;
    Dims operands(arity);
    for (size_t at = 0; at < length; ++at) {
      for (size_t i = 0; i < arity; ++i)
        operands[i] = inputs[i][inputs[i].size() == 1 ? 0 : at];
      results.push_back(compute(operands));
    }
    c.set_elements(std::move(results));
  });
}

void JoinElements(TypeContext& c) {
  Dims joined;
  for (size_t i = 0; i < c.node().inputs().size(); ++i) {
    const std::optional<Dims> part = c.elements(i);
    if (!part) return;
    joined.insert(joined.end(), part->begin(), part->end());
  }
  c.set_elements(std::move(joined));
}

void KeepElements(TypeContext& c) {
  if (std::optional<Dims> elements = c.elements(0))
    c.set_elements(*std::move(elements));
}

}  // namespace

void AddElementRules(OpTable& table) {
  AddElementwise(table, "Add", 2, [](Operands x) { return x[0] + x[1]; });
  AddElementwise(table, "Sub", 2, [](Operands x) { return x[0] - x[1]; });
  AddElementwise(table, "Mul", 2, [](Operands x) { return x[0] * x[1]; });
  AddElementwise(table, "Neg", 1, [](Operands x) { return 0 - x[0]; });
  AddElementwise(table, "Div", 2,
                 [](Operands x) { return FloorDiv(x[0], x[1]); });
  AddElementwise(table, "Mod", 2,
                 [](Operands x) { return x[0] - x[1] * FloorDiv(x[0], x[1]); });
  AddElementwise(table, "Min", 2, [](Operands x) { return Min(x[0], x[1]); });
  AddElementwise(table, "Max", 2,
                 [](Operands x) { return x[0] + x[1] - Min(x[0], x[1]); });
  AddElementwise(table, "Equal", 2,
                 [](Operands x) { return IsEqual(x[0], x[1]); });
  AddElementwise(table, "GreaterOrEqual", 2,
                 [](Operands x) { return IsAtLeast(x[0], x[1]); });
  AddElementwise(table, "LessOrEqual", 2,
                 [](Operands x) { return IsAtLeast(x[1], x[0]); });
  AddElementwise(table, "Greater", 2,
                 [](Operands x) { return 1 - IsAtLeast(x[1], x[0]); });
  AddElementwise(table, "Less", 2,
                 [](Operands x) { return 1 - IsAtLeast(x[0], x[1]); });
  AddElementwise(table, "Not", 1, [](Operands x) { return 1 - x[0]; });
  AddElementwise(table, "Where", 3, Choose);
  Extend(table, "Cast CastLike Expand Identity Reshape Squeeze Unsqueeze",
         KeepElements);
  Extend(table, "Concat", JoinElements);
}

}  // namespace graphir
