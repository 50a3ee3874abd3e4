#include "graphir/pattern/rule.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "graphir/support/status.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/rule_definition.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using pattern::Pattern;
using pattern::internal::Expr;
using pattern::internal::RuleDefinition;
using Kind = Expr::Kind;

// What each name stands for: "a value", "a scalar" and so on.
using Names = std::map<std::string, std::string_view>;
constexpr std::string_view kScalar = "a scalar";
constexpr std::string_view kAttribute = "an attribute";

void ForEachName(
    const Pattern& pattern,
    const std::function<void(const std::string&, std::string_view)>& visit) {
  ForEachExpr(pattern.expr(), [&](const Expr& expr) {
    if (!expr.name.empty()) {
      visit(expr.name, expr.kind == Kind::kScalar     ? kScalar
                       : expr.kind == Kind::kVariadic ? "a list of values"
                                                      : "a value");
    }
    for (const auto& attribute : expr.attributes) {
      if (const auto* captured =
              std::get_if<pattern::Captured>(&attribute.value)) {
        visit(captured->name, kAttribute);
      }
    }
  });
}

bool HasOperator(const Expr& expr) {
  return expr.op ||
         std::ranges::any_of(expr.operands, [](const Pattern& operand) {
           return HasOperator(operand.expr());
         });
}

absl::Status ValidatePattern(const Pattern& pattern, Names& names) {
  if (!pattern.expr().error.empty()) return Invalid(pattern.expr().error);
  if (!HasOperator(pattern.expr()))
    return Invalid("a pattern needs an operator");
  absl::Status status;
  ForEachName(pattern, [&](const std::string& name, std::string_view role) {
    const std::string_view first = names.emplace(name, role).first->second;
    if (first != role)
      status.Update(Invalid("'", name, "' is both ", first, " and ", role));
  });
  return status;
}

// A named pattern stands for the value that it matched, whatever is within it.
absl::Status ValidateBuildable(const Expr& expr) {
  if (expr.kind == Kind::kValue && !expr.name.empty()) return absl::OkStatus();
  if (expr.kind == Kind::kOneOf)
    return Invalid("a replacement cannot have OneOf");
  if (expr.kind == Kind::kValue && expr.operands.empty()) {
    return Invalid("an Input of a replacement needs a name");
  }
  for (const Pattern& operand : expr.operands) {
    GRAPHIR_RETURN_IF_ERROR(ValidateBuildable(operand.expr()));
  }
  return absl::OkStatus();
}

absl::Status ValidateReplacement(const Pattern& replacement,
                                 const Names& names) {
  const Expr& expr = replacement.expr();
  if (!expr.error.empty()) return Invalid(expr.error);
  if (expr.kind == Kind::kVariadic || expr.kind == Kind::kOmitted) {
    return Invalid("a replacement must be one value");
  }
  absl::Status status = ValidateBuildable(expr);
  ForEachName(replacement, [&](const std::string& name, std::string_view role) {
    const auto it = names.find(name);
    if (it == names.end()) {
      status.Update(Invalid("the replacement uses '", name,
                            "', which the pattern does not bind"));
    } else if (it->second != role &&
               (role != kAttribute || it->second != kScalar)) {
      status.Update(Invalid("the replacement uses '", name, "' as ", role,
                            ", but it is ", it->second));
    }
  });
  return status;
}

absl::Status ValidateDefinition(const RuleDefinition& rule) {
  if (rule.patterns.empty()) return Invalid("it has no pattern");
  if (!rule.replace && rule.replacements.size() != rule.patterns.size()) {
    return Invalid("it needs one replacement for each pattern");
  }
  Names names;
  for (const Pattern& pattern : rule.patterns) {
    GRAPHIR_RETURN_IF_ERROR(ValidatePattern(pattern, names));
  }
  for (const Pattern& replacement : rule.replacements) {
    GRAPHIR_RETURN_IF_ERROR(ValidateReplacement(replacement, names));
  }
  return absl::OkStatus();
}

}  // namespace

Rule::Rule(std::string name)
    : definition_(
          std::make_shared<RuleDefinition>(RuleDefinition{std::move(name)})) {}

template <typename Edit>
Rule Rule::Edited(Edit edit) const {
  auto copy = std::make_shared<RuleDefinition>(*definition_);
  edit(*copy);
  Rule rule = *this;
  rule.definition_ = std::move(copy);
  return rule;
}

Rule Rule::Match(Pattern pattern) const {
  return MatchAll({std::move(pattern)});
}

Rule Rule::MatchAll(std::vector<Pattern> patterns) const {
  return Edited(
      [&](RuleDefinition& rule) { rule.patterns = std::move(patterns); });
}

Rule Rule::Where(std::string description, Predicate predicate) const {
  return Edited([&](RuleDefinition& rule) {
    rule.conditions.emplace_back(std::move(description), std::move(predicate));
  });
}

Rule Rule::ThroughCasts() const {
  return Edited([](RuleDefinition& rule) { rule.through_casts = true; });
}

Rule Rule::Replace(Pattern replacement) const {
  return ReplaceAll({std::move(replacement)});
}

Rule Rule::ReplaceAll(std::vector<Pattern> replacements) const {
  return Edited([&](RuleDefinition& rule) {
    rule.replacements = std::move(replacements);
    rule.replace = nullptr;
  });
}

Rule Rule::ReplaceWith(Replacement replacement) const {
  return Edited([&](RuleDefinition& rule) {
    rule.replacements.clear();
    rule.replace = std::move(replacement);
  });
}

Rule Rule::Subject(std::string subject) const {
  return Edited(
      [&](RuleDefinition& rule) { rule.subject = std::move(subject); });
}

const std::string& Rule::name() const { return definition_->name; }

absl::Status Rule::Validate() const {
  return Within(ValidateDefinition(*definition_), "rule ", name());
}

}  // namespace graphir
