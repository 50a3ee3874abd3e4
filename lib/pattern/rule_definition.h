// What a Rule holds.

#ifndef GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_
#define GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_

#include <string>
#include <utility>
#include <vector>

#include "graphir/pattern/rule.h"
#include "lib/pattern/expr.h"

namespace graphir::pattern::internal {

struct RuleDefinition {
  static const RuleDefinition& Of(const Rule& rule) {
    return *rule.definition_;
  }

  std::string name;
  std::string subject = {};
  std::vector<Tree> patterns = {};
  std::vector<std::string> names = {};  // That the patterns bind.
  std::vector<std::pair<std::string, Rule::Predicate>> conditions = {};
  bool through_casts = false;
  // One or the other.
  std::vector<Tree> replacements = {};
  Rule::Replacement replace = {};
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_
