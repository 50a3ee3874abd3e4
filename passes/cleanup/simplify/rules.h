// The steps of Simplify that are rules.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RULES_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RULES_H_

#include <vector>

#include "graphir/pattern/rule.h"

namespace graphir::simplify {

// Each is in the file of its name.
std::vector<Rule> ActivationRules();
std::vector<Rule> ArithmeticRules();
std::vector<Rule> LayerRules();
std::vector<Rule> LayoutRules();

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RULES_H_
