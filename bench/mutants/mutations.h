// The slips that someone might make in writing a replacement.

#ifndef GRAPHIR_BENCH_MUTANTS_MUTATIONS_H_
#define GRAPHIR_BENCH_MUTANTS_MUTATIONS_H_

#include <functional>
#include <string>
#include <vector>

#include "graphir/ir/node.h"
#include "lib/check/numbers.h"

namespace graphir::mutants {

struct Mutation {
  std::string kind;  // "operator", "constant", "attribute" or "operand".
  std::string description;
  // Changes the node's operator, inputs or attributes, and may add a constant.
  std::function<void()> apply;
};

// `in_reach` are the values that the node could use instead of its own.
std::vector<Mutation> MutationsOf(Node& node,
                                  const std::vector<Value*>& in_reach,
                                  check::Random& random);

}  // namespace graphir::mutants

#endif  // GRAPHIR_BENCH_MUTANTS_MUTATIONS_H_
