// Gives a module the operators that rules define, as functions.

#ifndef GRAPHIR_LIB_PATTERN_DEFINITIONS_H_
#define GRAPHIR_LIB_PATTERN_DEFINITIONS_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "graphir/ir/module.h"
#include "lib/pattern/rule_definition.h"

namespace graphir::pattern::internal {

// Adds a function for each that the rule mentions, and returns those. A model's
// own function of that name stands, and a Circle model gets none.
std::vector<Op> AddDefinitions(const RuleDefinition& rule, Module& module);
// Erases those of the `added` functions that no node from `first_new` on calls.
void EraseUnwrittenDefinitions(std::vector<Op> added, uint32_t first_new,
                               Module& module);

// Whether `node` is in the function of one of the `defined` operators, where
// a rewrite could make that call itself.
bool IsWithinDefinition(const Node& node, std::span<const Op> defined);
std::vector<Op> DefinedOps(std::span<const Rule> rules);

// Sets the types of a new call of a function. An error is a refusal, as when
// the model's opset cannot spell the body for these operands.
absl::Status InferCall(Node& call);

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_DEFINITIONS_H_
