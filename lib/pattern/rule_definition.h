// What a Rule holds.

#ifndef GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_
#define GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_

#include <map>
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

  // `rule`, with an entry more in `bounds`.
  static Rule WithBound(const Rule& rule, std::string name, double bound);

  std::string name;
  std::string subject = {};
  std::vector<Tree> patterns = {};
  std::vector<std::string> names = {};  // That the patterns bind.
  std::vector<std::pair<std::string, Rule::Predicate>> conditions = {};
  // What conditions compare each name with, where that is known. It tells the
  // self-test which numbers may meet them.
  std::multimap<std::string, double> bounds = {};
  bool through_casts = false;
  bool allow_unchecked = false;
  // One or the other.
  std::vector<Tree> replacements = {};
  Rule::Replacement replace = {};
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_
