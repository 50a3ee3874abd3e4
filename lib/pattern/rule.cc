#include "graphir/pattern/rule.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "graphir/support/status.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/rule_definition.h"
#include "lib/pattern/term.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using pattern::Pattern;
using pattern::internal::Expr;
using pattern::internal::kAnyRole;
using pattern::internal::kAttributeRole;
using pattern::internal::Kind;
using pattern::internal::kScalarRole;
using pattern::internal::RuleDefinition;
using pattern::internal::Term;
using pattern::internal::Tree;

// What each name stands for: "a value", "a scalar" and so on.
using Names = std::map<std::string, std::string_view>;

bool HasOperator(const Expr& expr) {
  return expr.is_call() ||
         std::ranges::any_of(expr.operands, [](const Tree& operand) {
           return HasOperator(operand.expr());
         });
}

absl::Status ValidatePattern(const Tree& pattern, Names& names) {
  if (!pattern.expr().error.empty()) return Invalid(pattern.expr().error);
  if (!HasOperator(pattern.expr()))
    return Invalid("a pattern needs an operator");
  absl::Status status;
  ForEachExpr(pattern.expr(), [&](const Expr& expr) {
    const auto kind_of = [](const Tree& operand) {
      return operand.expr().kind;
    };
    if (std::ranges::count(expr.operands, Kind::kVariadic, kind_of) > 1) {
      status.Update(Invalid("a Call can match only one Variadic"));
    }
    const auto is_computed = [](const auto& attribute) {
      return std::holds_alternative<pattern::Computed>(attribute.value);
    };
    if (expr.computed || std::ranges::any_of(expr.attributes, is_computed))
      status.Update(
          Invalid("a match cannot compute; capture it, and add a condition"));
    if (expr.kind == Kind::kAffine)
      status.Update(Invalid("Affine is for a Recurrence"));
  });
  ForEachName(pattern, [&](const std::string& name, std::string_view role) {
    const std::string_view first = names.emplace(name, role).first->second;
    if (first != role)
      status.Update(Invalid("'", name, "' is both ", first, " and ", role));
  });
  return status;
}

bool HasName(const Tree& pattern) {
  bool named = false;
  ForEachName(pattern,
              [&](const std::string&, std::string_view) { named = true; });
  return named;
}

// A named pattern, and a Call of the match, stand for what they matched.
absl::Status ValidateBuildable(const Expr& expr,
                               const std::set<const Expr*>& matched) {
  const bool is_matched = matched.contains(&expr);
  if (!expr.name.empty() ||
      (is_matched && expr.is_call() && expr.forms.empty()))
    return absl::OkStatus();
  if (expr.kind == Kind::kThrough)
    return ValidateBuildable(expr.operands.front().expr(), matched);
  if (expr.kind == Kind::kUsers) return Invalid("Users is for a match");
  if (expr.any_other_attributes && expr.rest.empty()) {
    return Invalid(expr.among
                       ? "a new node needs operators that have a name"
                       : "a new node cannot have WithAnyOtherAttributes");
  }
  if (!is_matched && expr.kind == Kind::kOneOf)
    return Invalid("a replacement can have only a OneOf of the match");
  if (!is_matched && expr.kind == Kind::kOptional) {
    const std::vector<Tree>& inputs = expr.operands.front().expr().operands;
    if (std::none_of(inputs.begin() + 1, inputs.end(), HasName)) {
      return Invalid(
          "no name says whether to build an Optional; use the very Pattern of "
          "the match");
    }
  }
  for (const Tree& operand : expr.operands) {
    GRAPHIR_RETURN_IF_ERROR(ValidateBuildable(operand.expr(), matched));
  }
  return absl::OkStatus();
}

absl::Status ValidateReplacement(const Tree& replacement, const Names& names,
                                 const std::set<const Expr*>& matched,
                                 bool is_many) {
  const Expr& expr = replacement.expr();
  if (!expr.error.empty()) return Invalid(expr.error);
  if ((expr.kind == Kind::kVariadic && !is_many) ||
      expr.kind == Kind::kOmitted) {
    return Invalid("a replacement must be one value");
  }
  absl::Status status = ValidateBuildable(expr, matched);
  ForEachName(replacement, [&](const std::string& name, std::string_view role) {
    const auto it = names.find(name);
    if (it == names.end()) {
      status.Update(Invalid("the replacement uses '", name,
                            "', which the pattern does not bind"));
    } else if (it->second != role && role != kAnyRole &&
               (role != kAttributeRole || it->second != kScalarRole)) {
      status.Update(Invalid("the replacement uses '", name, "' as ", role,
                            ", but it is ", it->second));
    }
  });
  return status;
}

// A later pattern is searched for from what the earlier ones have bound.
bool IsConnected(const Tree& pattern, const Names& names,
                 const std::set<const Expr*>& matched) {
  bool connected = false;
  ForEachName(pattern, [&](const std::string& name, std::string_view) {
    connected |= names.contains(name);
  });
  ForEachExpr(pattern.expr(), [&](const Expr& expr) {
    connected |= expr.is_call() && matched.contains(&expr);
  });
  return connected;
}

absl::Status ValidateCondition(const Term& condition, const Names& names) {
  absl::Status status =
      condition.error.empty() ? absl::OkStatus() : Invalid(condition.error);
  condition.ForEach([&](const Term& term) {
    if (term.name.empty()) return;
    const auto it = names.find(term.name);
    if (it == names.end() ||
        (it->second == kAttributeRole) != term.is_attribute)
      status.Update(Invalid("the match has no ",
                            term.is_attribute ? "attribute " : "", term.text));
  });
  return status;
}

absl::Status ValidateDefinition(const RuleDefinition& rule) {
  if (rule.patterns.empty()) return Invalid("it has no pattern");
  if (!rule.replace && rule.replacements.size() != rule.patterns.size()) {
    return Invalid("it needs one replacement for each pattern");
  }
  Names names;
  std::set<const Expr*> matched;
  std::string stray_link;
  for (const Tree& pattern : rule.patterns) {
    if (pattern.expr().is_many() && rule.patterns.size() > 1)
      return Invalid("Users and AllResults must be the only pattern");
    ForEachExpr(pattern.expr(), [&](const Expr& expr) {
      if (expr.kind == Kind::kThrough && !rule.step_names.contains(expr.link))
        stray_link = expr.link;
    });
    if (!stray_link.empty())
      return Invalid("'", stray_link,
                     "' links steps, and so cannot stand outside them");
    if (!matched.empty() && !IsConnected(pattern, names, matched))
      return Invalid(
          "each pattern must share a name or a node with one before it");
    GRAPHIR_RETURN_IF_ERROR(ValidatePattern(pattern, names));
    ForEachExpr(pattern.expr(),
                [&](const Expr& expr) { matched.insert(&expr); });
  }
  for (const Tree& replacement : rule.replacements) {
    GRAPHIR_RETURN_IF_ERROR(ValidateReplacement(
        replacement, names, matched, rule.patterns.front().expr().is_many()));
  }
  for (const pattern::Computed& condition : rule.computed_conditions)
    GRAPHIR_RETURN_IF_ERROR(ValidateCondition(Term::Of(condition), names));
  if (rule.max_error && !(*rule.max_error > 0))
    return Invalid("an approximation's error must be above 0");
  return absl::OkStatus();
}

// The names that come only in the steps of Throughs, or within Users.
std::set<std::string, std::less<>> StepNamesOf(
    const std::vector<Tree>& patterns) {
  std::map<std::string, int> uses_outside;
  const auto add = [&](const Tree& part, int amount) {
    ForEachName(part, [&](const std::string& name, std::string_view) {
      uses_outside[name] += amount;
    });
  };
  for (const Tree& pattern : patterns) {
    add(pattern, 1);
    ForEachExpr(pattern.expr(), [&](const Expr& expr) {
      if (!expr.link.empty()) add(expr.operands.back(), -1);
      if (expr.kind == Kind::kUsers) ++uses_outside[expr.link];
    });
  }
  std::set<std::string, std::less<>> names;
  for (const auto& [name, count] : uses_outside) {
    if (count == 0) names.insert(name);
  }
  return names;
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

Rule Rule::Match(const Pattern& pattern) const { return MatchAll({pattern}); }

Rule Rule::MatchAll(const std::vector<Pattern>& patterns) const {
  return Edited([&](RuleDefinition& rule) {
    rule.patterns.assign(patterns.begin(), patterns.end());
    rule.names.clear();
    for (const Tree& pattern : rule.patterns) {
      ForEachName(pattern, [&](const std::string& name, std::string_view) {
        rule.names.push_back(name);
      });
    }
    rule.step_names = StepNamesOf(rule.patterns);
  });
}

Rule Rule::Where(std::string description, Predicate predicate) const {
  return Edited([&](RuleDefinition& rule) {
    rule.conditions.emplace_back(std::move(description), std::move(predicate));
  });
}

Rule Rule::Where(const pattern::Computed& condition) const {
  const auto holds = [condition](const MatchResult& match) {
    const pattern::internal::Fact fact = Term::Of(condition).Evaluate(match);
    return fact.As<bool>() && *fact.As<bool>();
  };
  return Where(condition.ToString(), holds).Edited([&](RuleDefinition& rule) {
    rule.computed_conditions.push_back(condition);
    Term::Of(condition).ForEach([&](const Term& term) {
      if (term.arguments.size() != 2) return;
      const std::string& name = Term::Of(term.arguments[0]).name;
      const auto bound = Term::Of(term.arguments[1]).literal.ToNumber();
      if (!name.empty() && bound) rule.bounds.emplace(name, *bound);
    });
  });
}

Rule Rule::Once() const {
  return Edited([](RuleDefinition& rule) { rule.once = true; });
}

Rule Rule::Approximate(double max_error) const {
  return Edited([&](RuleDefinition& rule) { rule.max_error = max_error; });
}

Rule Rule::Example(std::string name, std::variant<Type, Tensor> sample) const {
  return Edited([&](RuleDefinition& rule) {
    rule.example_inputs.insert_or_assign(std::move(name), std::move(sample));
  });
}

Rule Rule::Example(const pattern::Captured& name, Attribute sample) const {
  return Edited([&](RuleDefinition& rule) {
    rule.example_attributes.Set(name.name, std::move(sample));
  });
}

Rule Rule::EmitWith(
    std::function<Value*(const MatchResult&, Emitter&)> write) const {
  return EmitAllWith(
      [write = std::move(write)](const MatchResult& match, Emitter& emit) {
        return std::vector{write(match, emit)};
      });
}

Rule Rule::EmitAllWith(
    std::function<std::vector<Value*>(const MatchResult&, Emitter&)> write)
    const {
  return ReplaceWith(
      [write = std::move(write)](const MatchResult& match, Rewrite& rewrite) {
        std::vector<Value*> results;
        rewrite.Write([&](Emitter& emit) { results = write(match, emit); });
        return results;
      });
}

Rule Rule::AllowUnchecked() const {
  return Edited([](RuleDefinition& rule) { rule.allow_unchecked = true; });
}

Rule Rule::ThroughCasts() const {
  return Edited([](RuleDefinition& rule) { rule.through_casts = true; });
}

Rule Rule::Replace(const Pattern& replacement) const {
  return ReplaceAll({replacement});
}

Rule Rule::ReplaceAll(const std::vector<Pattern>& replacements) const {
  return Edited([&](RuleDefinition& rule) {
    rule.replacements.assign(replacements.begin(), replacements.end());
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

absl::Status Rule::Validate() const try {
  return Within(ValidateDefinition(*definition_), "rule ", name());
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
