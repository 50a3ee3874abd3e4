// Rules written as text, so that they need no compiler. docs/rule-files.md has
// the language.
//
//   GRAPHIR_ASSIGN_OR_RETURN(std::vector<Rule> rules, ParseRules(R"(
//     rules 1
//     rule silu(x: float) {
//       match x * Sigmoid(x)
//       replace Swish(x)
//     })"));
//   pipeline.Add(ApplyRules(rules));

#ifndef GRAPHIR_PATTERN_RULE_FILE_H_
#define GRAPHIR_PATTERN_RULE_FILE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/pattern/rule.h"

#pragma GCC visibility push(default)
namespace graphir {

// The rules, in the text's order; each passes Validate, and none refers to
// `text`. An error starts with the line and the column, and shows that line
// with a caret below it.
//
// A formula nests at most 64 deep and has at most 1,000 parts, and a rule has
// at most 64 conditions. Nothing in the text can loop without bound or touch a
// file.
absl::StatusOr<std::vector<Rule>> ParseRules(std::string_view text);

// The same for a file, whose path then starts the error.
absl::StatusOr<std::vector<Rule>> LoadRules(const std::string& path);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PATTERN_RULE_FILE_H_
