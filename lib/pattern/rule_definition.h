// What a Rule holds.

#ifndef GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_
#define GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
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
  // Those that each step of a Through, or each root of Users, binds anew.
  std::set<std::string, std::less<>> step_names = {};
  std::vector<std::pair<std::string, Rule::Predicate>> conditions = {};
  std::vector<Computed> computed_conditions = {};  // Also among those.
  // What conditions compare each name with, where that is known. It tells the
  // self-test which numbers may meet them.
  std::multimap<std::string, double> bounds = {};
  bool through_casts = false;
  bool allow_unchecked = false;
  bool once = false;
  std::optional<double> max_error = {};
  std::map<std::string, std::variant<Type, Tensor>> example_inputs = {};
  Attributes example_attributes = {};
  // One or the other.
  std::vector<Tree> replacements = {};
  Rule::Replacement replace = {};
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_RULE_DEFINITION_H_
