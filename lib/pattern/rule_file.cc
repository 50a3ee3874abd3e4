#include "graphir/pattern/rule_file.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ir/buffer.h"
#include "graphir/support/status.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/formula_parser.h"
#include "lib/pattern/rule_definition.h"
#include "lib/support/errors.h"
#include "lib/text/lexer.h"

namespace graphir {
namespace {

using pattern::Guard;
using pattern::Pattern;
using pattern::internal::Expr;
using pattern::internal::Formula;
using pattern::internal::FormulaParser;
using pattern::internal::kAttributeRole;
using pattern::internal::kScalarRole;
using pattern::internal::Tree;

constexpr int64_t kRulesVersion = 1;

struct Relation {
  std::string_view sign;
  bool (*holds)(std::partial_ordering);
};

constexpr Relation kRelations[] = {
    {"==", [](std::partial_ordering order) { return std::is_eq(order); }},
    {"!=", [](std::partial_ordering order) { return std::is_neq(order); }},
    {"<", [](std::partial_ordering order) { return std::is_lt(order); }},
    {"<=", [](std::partial_ordering order) { return std::is_lteq(order); }},
    {">", [](std::partial_ordering order) { return std::is_gt(order); }},
    {">=", [](std::partial_ordering order) { return std::is_gteq(order); }}};

std::optional<double> NumberOf(const Attribute* attribute) {
  if (const auto* number = attribute ? attribute->get_if<float>() : nullptr)
    return *number;
  if (const auto* number = attribute ? attribute->get_if<int64_t>() : nullptr)
    return static_cast<double>(*number);
  return std::nullopt;
}

// Models hold 0.1 in float32, and it should count as 0.1. But 1e-50 is not 0.
std::partial_ordering Compare(double number, double bound) {
  if (bound == std::trunc(bound) && std::abs(bound) <= 0x1p53)
    return number <=> bound;
  return RoundTo(ElementType::kF32, number) <=>
         RoundTo(ElementType::kF32, bound);
}

// Names may have hyphens, as those of passes do.
std::string ParseRuleName(Lexer& lexer) {
  if (lexer.peek().kind == Token::Kind::kString) return lexer.ExpectString();
  std::string name(lexer.Expect(Token::Kind::kWord, "the rule's name").text);
  while (lexer.Accept("-")) {
    if (lexer.peek().kind != Token::Kind::kNumber &&
        lexer.peek().kind != Token::Kind::kWord)
      lexer.FailExpected("the rest of the rule's name");
    absl::StrAppend(&name, "-", lexer.Take().text);
  }
  return name;
}

class RuleParser {
 public:
  RuleParser(Lexer& lexer, std::string name)
      : lexer_(lexer), formulas_(lexer), rule_(std::move(name)) {}

  Rule Parse() && {
    lexer_.List("(", ")", [&] { ParseParameter(); });
    lexer_.Expect("{");
    ParseLets();
    const std::string_view match = lexer_.peek().text;
    lexer_.Expect("match");
    const std::vector<Pattern> patterns = formulas_.ParseList();
    rule_ = rule_.MatchAll(patterns);
    FailIfInvalid(rule_.ReplaceWith([](const MatchResult&, Rewrite&) {
      return std::vector<Value*>();
    }),
                  match);
    while (ParseClause(patterns)) ParseLets();
    ParseLets();
    const std::string_view replace = lexer_.peek().text;
    if (!lexer_.Accept("replace"))
      lexer_.FailExpected("an operator's sign or 'replace'");
    rule_ = rule_.ReplaceAll(formulas_.ParseList());
    FailIfInvalid(rule_, replace);
    lexer_.Expect("}");
    formulas_.ExpectAllUsed();
    return rule_;
  }

 private:
  std::string_view ExpectWord() {
    return lexer_.Expect(Token::Kind::kWord, "a name").text;
  }

  void FailIfInvalid(const Rule& rule, std::string_view where) {
    if (const absl::Status status = rule.Validate(); !status.ok())
      lexer_.Fail(where, status.message());
  }

  void ParseParameter() {
    const std::string_view word = ExpectWord();
    const std::string name(word);
    const bool is_typed = lexer_.Accept(":");
    if (is_typed && lexer_.Accept("scalar"))
      return formulas_.Define(word, {pattern::Scalar(name)});
    if (is_typed && lexer_.Accept("list")) {
      const Guard guard = lexer_.Accept("&") ? ParseGuards() : Guard();
      return formulas_.Define(word, {pattern::Variadic(name, guard)});
    }
    formulas_.Define(
        word, {pattern::Input(name, is_typed ? ParseGuards() : Guard())});
  }

  Guard ParseGuards() {
    Guard all = ParseGuard();
    for (int count = 1; lexer_.Accept("&"); ++count) {
      if (count == kMostGuards)
        lexer_.Fail(lexer_.peek().text, "too many guards");
      all = std::move(all) && ParseGuard();
    }
    return all;
  }

  Guard ParseGuard() {
    if (lexer_.Accept("float")) return pattern::IsFloat();
    if (lexer_.Accept("constant")) return pattern::IsConstant();
    if (lexer_.Accept("one_use")) return pattern::HasOneUse();
    if (lexer_.Accept("rank")) {
      lexer_.Expect("(");
      const int64_t rank = lexer_.ExpectInt();
      lexer_.Expect(")");
      return pattern::HasRank(rank);
    }
    std::vector<ElementType> types;
    do {
      const auto type = ElementTypeFromName(lexer_.peek().text);
      if (!type) {
        lexer_.FailExpected(
            types.empty()
                ? "float, constant, one_use, rank(N) or an element type"
                : "an element type");
      }
      types.push_back(type.value_or(ElementType::kUnknown));
      lexer_.Take();
    } while (lexer_.Accept("|"));
    return pattern::IsOneOf(std::move(types));
  }

  void ParseLets() {
    while (lexer_.Accept("let")) {
      std::vector<std::pair<std::string_view, Guard>> names;
      do {
        const std::string_view name = ExpectWord();
        names.emplace_back(name, lexer_.Accept(":") ? ParseGuards() : Guard());
      } while (lexer_.Accept(","));
      lexer_.Expect("=");
      const std::string_view where = lexer_.peek().text;
      const Formula formula = formulas_.Parse();
      if (names.size() > 1 &&
          Tree(formula.pattern).expr().kind != Expr::Kind::kCall)
        return lexer_.Fail(where, "only an operator has several results");
      const std::vector<Pattern> results =
          names.size() == 1 ? std::vector{formula.pattern}
                            : formula.pattern.Results(names.size());
      for (size_t i = 0; i < names.size(); ++i) {
        const auto& [name, guard] = names[i];
        if (name == "_") continue;
        const Formula result{results[i], formula.size, formula.number};
        formulas_.Define(name, formulas_.Guarded(result, guard, name));
      }
    }
  }

  bool ParseClause(const std::vector<Pattern>& patterns) {
    if (lexer_.Accept("through")) {
      lexer_.Expect("casts");
      rule_ = rule_.ThroughCasts();
    } else if (lexer_.Accept("allow")) {
      lexer_.Expect("unchecked");
      rule_ = rule_.AllowUnchecked();
    } else if (lexer_.Accept("subject")) {
      rule_ = rule_.Subject(lexer_.ExpectString());
    } else if (lexer_.Accept("where")) {
      ParseCondition(patterns);
    } else {
      return lexer_.At("let");
    }
    return true;
  }

  void ParseCondition(const std::vector<Pattern>& patterns) {
    const bool is_attribute = lexer_.Accept("@");
    const std::string_view word = ExpectWord();
    std::string name(word);
    if (++num_conditions_ > kMostConditions)
      lexer_.Fail(word, "too many conditions");
    if (!Binds(patterns, name, is_attribute ? kAttributeRole : kScalarRole)) {
      lexer_.Fail(word,
                  absl::StrCat("the match has no ",
                               is_attribute ? "attribute @" : "scalar ", name));
    }
    const auto* relation =
        std::ranges::find(kRelations, lexer_.peek().text, &Relation::sign);
    if (relation == std::end(kRelations))
      return lexer_.FailExpected("a comparison, such as '>'");
    lexer_.Take();
    const double bound = formulas_.ParseNumber();
    const auto holds = [=](const MatchResult& match) {
      const std::optional<double> number =
          is_attribute ? NumberOf(match.attribute(name)) : match.scalar(name);
      return number && relation->holds(Compare(*number, bound));
    };
    rule_ =
        rule_.Where(absl::StrCat(name, " ", relation->sign, " ", bound), holds);
    rule_ = pattern::internal::RuleDefinition::WithBound(rule_, name, bound);
  }

  static bool Binds(const std::vector<Pattern>& patterns, std::string_view name,
                    std::string_view role) {
    bool found = false;
    const auto visit = [&](const std::string& each, std::string_view its_role) {
      found |= each == name && its_role == role;
    };
    for (const Pattern& pattern : patterns) ForEachName(Tree(pattern), visit);
    return found;
  }

  // Each guard's function calls that of the guards before it, recursively.
  static constexpr int kMostGuards = 16;
  // The matcher recurses once for each condition.
  static constexpr int kMostConditions = 64;

  Lexer& lexer_;
  FormulaParser formulas_;
  Rule rule_;
  int num_conditions_ = 0;
};

void ParseVersion(Lexer& lexer) {
  if (!lexer.Accept("rules"))
    return lexer.FailExpected(
        absl::StrCat("the version, 'rules ", kRulesVersion, "'"));
  const std::string_view where = lexer.peek().text;
  if (const int64_t version = lexer.ExpectInt(); version != kRulesVersion) {
    lexer.Fail(where, absl::StrCat("this graphir reads version ", kRulesVersion,
                                   " of rule files, not ", version));
  }
}

}  // namespace

absl::StatusOr<std::vector<Rule>> ParseRules(std::string_view text) try {
  Lexer lexer(text, Lexer::Dialect::kRules);
  ParseVersion(lexer);
  std::vector<Rule> rules;
  std::set<std::string> names;
  while (lexer.peek().kind != Token::Kind::kEnd) {
    lexer.Expect("rule");
    const std::string_view where = lexer.peek().text;
    std::string name = ParseRuleName(lexer);
    if (!names.insert(name).second)
      lexer.Fail(where, "an earlier rule has this name");
    rules.push_back(RuleParser(lexer, std::move(name)).Parse());
  }
  GRAPHIR_RETURN_IF_ERROR(lexer.status());
  return rules;
} catch (...) {
  return CaughtException();
}

absl::StatusOr<std::vector<Rule>> LoadRules(const std::string& path) try {
  const absl::StatusOr<Buffer> text = Buffer::MapFile(path);
  GRAPHIR_RETURN_IF_ERROR(Within(text.status(), path));
  absl::StatusOr<std::vector<Rule>> rules = ParseRules(text->bytes());
  if (!rules.ok()) return Invalid(path, ":", rules.status().message());
  return rules;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
