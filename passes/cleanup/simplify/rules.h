// The steps of Simplify that are rules.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RULES_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RULES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graphir/pattern/rule.h"

namespace graphir::simplify {

// Builtins have their own spellings, and lack some standard operators. A Circle
// model gets none that onert lacks.
enum class RuleSet : uint8_t { kStandard, kTflite, kCircle };

// Each is in the file of its name.
std::vector<Rule> ActivationRules(RuleSet set);
std::vector<Rule> ArithmeticRules(RuleSet set);
std::vector<Rule> LayerRules(RuleSet set);
std::vector<Rule> LayoutRules(RuleSet set);

// One of LayerRules. `side` is the operand that is transposed.
Rule TransposeIntoGemm(size_t side);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RULES_H_
