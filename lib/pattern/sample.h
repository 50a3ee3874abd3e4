// Chooses what a pattern's Input, Variadic or Scalar stands for in an instance.

#ifndef GRAPHIR_LIB_PATTERN_SAMPLE_H_
#define GRAPHIR_LIB_PATTERN_SAMPLE_H_

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "graphir/ir/graph.h"
#include "lib/pattern/expr.h"

namespace graphir::pattern::internal {

// A graph input of this type, or this constant.
using Sample = std::variant<Type, Tensor>;

// With `element` in the place of f32.
Sample InElementType(const Sample& sample, ElementType element);

// A constant of that type, if it is a numeric type of at most 2^20 elements.
// Another `salt` gives other numbers.
Sample AsConstant(const Sample& sample, size_t salt);

bool Passes(const Sample& sample, std::span<const Guard* const> guards);

// The first that passes: of `element`, or else of a type that is not a float.
// Constants with another `salt` have other numbers.
std::optional<Sample> FindSample(std::span<const Guard* const> guards,
                                 ElementType element, size_t salt);

// What a test puts for a set of operators, with the operands after the first
// that suit a matrix of 8 by 8.
struct OperatorSample {
  Op op;
  std::vector<Sample> other_operands = {};
};
std::vector<OperatorSample> SamplesOf(const Expr& call);

Value& AddSample(Graph& graph, const std::string& name, const Sample& sample);

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_SAMPLE_H_
