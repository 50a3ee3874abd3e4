// Spells what Circle lacks with standard operators that it has.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_DECOMPOSE_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_DECOMPOSE_H_

#include <cstdint>
#include <vector>

#include "graphir/pass/pass.h"
#include "graphir/pattern/rule.h"

namespace graphir::to_circle {

// Functions of one operand, each as its formula.
std::vector<Rule> FormulaRules();
std::vector<Op> OperatorsWithFormulas();

// Returns false for a node that it leaves. What it writes may need decomposing
// in turn. `added_bytes` sums up the constants that one pass has made, and too
// many are an error.
Pass::Result Decompose(Node& node, PassContext& context,
                       const Target& destination, int64_t& added_bytes);
bool HasDecomposition(Op op);

// Also unrolls loops, and inlines the definitions that ONNX gives.
Pass DecomposeFor(const Target& destination);
// The operators that FormulaRules and DecomposeFor take apart, in no order.
std::vector<Op> DecomposedOperators();

// Fails if the constants that one pass has added are too large together.
absl::Status CheckAddedBytes(int64_t added_bytes, const Module& module);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_DECOMPOSE_H_
