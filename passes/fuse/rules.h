// The rules behind the built-in passes, for other passes and for their tests.

#ifndef GRAPHIR_PASSES_FUSE_RULES_H_
#define GRAPHIR_PASSES_FUSE_RULES_H_

#include <vector>

#include "graphir/passes/fuse_runtime.h"
#include "graphir/pattern/rule.h"

namespace graphir {

std::vector<Rule> GeluRules();
std::vector<Rule> GeluRulesWithoutSwish();
std::vector<Rule> GemmRules();
std::vector<Rule> NormRules();
std::vector<Rule> PReluRules();
std::vector<Rule> RuntimeRules(const FuseRuntimeOptions& options);
std::vector<Rule> SiluRules();

}  // namespace graphir

#endif  // GRAPHIR_PASSES_FUSE_RULES_H_
