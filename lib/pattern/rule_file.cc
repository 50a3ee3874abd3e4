#include "graphir/pattern/rule_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "graphir/ir/buffer.h"
#include "graphir/support/status.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/formula_parser.h"
#include "lib/pattern/rule_definition.h"
#include "lib/pattern/term.h"
#include "lib/support/errors.h"
#include "lib/text/lexer.h"
#include "lib/text/literal_parser.h"

namespace graphir {
namespace {

using pattern::Guard;
using pattern::Pattern;
using pattern::internal::Expr;
using pattern::internal::Formula;
using pattern::internal::FormulaParser;
using pattern::internal::OwnOperators;
using pattern::internal::Tree;

constexpr int64_t kRulesVersion = 1;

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
  RuleParser(Lexer& lexer, std::string name, const OwnOperators& own,
             std::set<std::string_view> bound_lets)
      : lexer_(lexer),
        formulas_(lexer, own),
        rule_(std::move(name)),
        bound_lets_(std::move(bound_lets)) {}

  // If any, the rule must be read again with these as `bound_lets`.
  const std::set<std::string_view>& lets_to_bind() const {
    return formulas_.lets_to_bind();
  }

  Rule Parse() {
    lexer_.List("(", ")", [&] { ParseParameter(); });
    lexer_.Expect("{");
    ParseLets();
    const std::string_view match = lexer_.peek().text;
    lexer_.Expect("match");
    rule_ = rule_.MatchAll(formulas_.ParseList())
                .ReplaceWith([](const MatchResult&, Rewrite&) {
                  return std::vector<Value*>();
                });
    FailIfInvalid(match);
    while (ParseClause()) ParseLets();
    ParseLets();
    const std::string_view replace = lexer_.peek().text;
    if (!lexer_.Accept("replace"))
      lexer_.FailExpected("an operator's sign or 'replace'");
    rule_ = rule_.ReplaceAll(formulas_.ParseList());
    FailIfInvalid(replace);
    while (lexer_.Accept("example")) ParseExamples();
    lexer_.Expect("}");
    formulas_.ExpectAllUsed();
    return rule_;
  }

 private:
  std::string_view ExpectWord() {
    return lexer_.Expect(Token::Kind::kWord, "a name").text;
  }

  void FailIfInvalid(std::string_view where) {
    if (!lets_to_bind().empty()) return;
    if (const absl::Status status = rule_.Validate(); !status.ok())
      lexer_.Fail(where, status.message());
  }

  void ParseParameter() {
    const std::string_view word = ExpectWord();
    const std::string name(word);
    const bool is_typed = lexer_.Accept(":");
    if (is_typed && lexer_.Accept("scalar"))
      return formulas_.Define(word, Formula{pattern::Scalar(name)});
    if (is_typed && lexer_.Accept("list")) {
      const Guard guard = lexer_.Accept("&") ? ParseGuards() : Guard();
      return formulas_.Define(word, Formula{pattern::Variadic(name, guard)});
    }
    if (is_typed && AtOperators())
      return formulas_.Define(word, ParseOperators(name));
    is_constant_ = false;
    const Pattern input =
        pattern::Input(name, is_typed ? ParseGuards() : Guard());
    formulas_.Define(word, Formula{.pattern = input, .varies = !is_constant_});
  }

  bool AtOperators() const {
    const std::string_view word = lexer_.peek().text;
    return word == "operator" || absl::StrContains(word, '.') ||
           (!word.empty() && absl::ascii_isupper(word.front())) ||
           pattern::KindOfOperators(word);
  }

  pattern::Operators ParseOperators(std::string name) {
    pattern::Operators operators{std::move(name)};
    if (lexer_.Accept("operator")) return operators;
    do {
      if (const auto trait = pattern::KindOfOperators(lexer_.peek().text)) {
        lexer_.Take();
        operators.traits.push_back(*trait);
      } else {
        operators.ops.push_back(formulas_.ParseKnownOp());
      }
      if (operators.ops.size() + operators.traits.size() > kMostOperators)
        lexer_.Fail(lexer_.peek().text, "too many operators");
    } while (lexer_.Accept("|"));
    return operators;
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
    is_constant_ |= lexer_.At("constant");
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
        lexer_.FailExpected(types.empty()
                                ? "float, constant, one_use, rank(N), an "
                                  "element type or an operator"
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
      bool is_list = false;
      do {
        const std::string_view name = ExpectWord();
        const bool is_typed = lexer_.Accept(":");
        is_list = is_typed && names.empty() && lexer_.Accept("list");
        names.emplace_back(name,
                           is_typed && !is_list ? ParseGuards() : Guard());
      } while (!is_list && lexer_.Accept(","));
      lexer_.Expect("=");
      const std::string_view where = lexer_.peek().text;
      const Formula formula = formulas_.Parse();
      if ((names.size() > 1 || is_list) &&
          Tree::Of(formula.pattern).kind != Expr::Kind::kCall)
        return lexer_.Fail(where, "only an operator has several results");
      const std::vector<Pattern> results =
          is_list             ? std::vector{formula.pattern.AllResults(
                                    std::string(names[0].first))}
          : names.size() == 1 ? std::vector{formula.pattern}
                              : formula.pattern.Results(names.size());
      for (size_t i = 0; i < names.size(); ++i) {
        const auto& [name, guard] = names[i];
        if (name == "_") continue;
        Formula result = formulas_.Guarded(
            {results[i], formula.size, formula.number}, guard, name);
        if (bound_lets_.contains(name))
          result.pattern = result.pattern.As(std::string(name));
        formulas_.Define(name, std::move(result));
      }
    }
  }

  bool ParseClause() {
    if (lexer_.Accept("through")) {
      lexer_.Expect("casts");
      rule_ = rule_.ThroughCasts();
    } else if (lexer_.Accept("allow")) {
      lexer_.Expect("unchecked");
      rule_ = rule_.AllowUnchecked();
    } else if (lexer_.Accept("subject")) {
      rule_ = rule_.Subject(lexer_.ExpectString());
    } else if (lexer_.Accept("where")) {
      ParseCondition();
    } else if (lexer_.Accept("once")) {
      rule_ = rule_.Once();
    } else if (lexer_.Accept("approximate")) {
      const std::string_view where = lexer_.peek().text;
      rule_ = rule_.Approximate(formulas_.ParseNumber());
      FailIfInvalid(where);
    } else {
      return lexer_.At("let");
    }
    return true;
  }

  void ParseCondition() {
    const std::string_view where = lexer_.peek().text;
    if (++num_conditions_ > kMostConditions)
      lexer_.Fail(where, "too many conditions");
    const pattern::Computed condition = formulas_.ParseComputed();
    if (!pattern::internal::Term::Of(condition).MayBeBool())
      lexer_.FailExpected("a comparison, such as '>'");
    rule_ = rule_.Where(condition);
    FailIfInvalid(where);
  }

  void ParseExamples() {
    do {
      const bool is_attribute = lexer_.Accept("@");
      const std::string_view where = lexer_.peek().text;
      const std::string name(ExpectWord());
      const std::vector<std::string>& names =
          pattern::internal::RuleDefinition::Of(rule_).names;
      if (std::ranges::count(names, name) == 0)
        lexer_.Fail(where, UnknownName("name", name, names).message());
      if (!is_attribute && lexer_.Accept(":")) {
        rule_ = rule_.Example(name, ParseType(lexer_));
        continue;
      }
      lexer_.Expect("=");
      const Attribute value = ParseAttribute(lexer_, [&]() -> Graph* {
        lexer_.Fail(where, "a rule cannot have a graph");
        return nullptr;
      });
      rule_ = is_attribute ? rule_.Example(pattern::Captured{name}, value)
                           : rule_.Example(name, AsConstant(value, where));
    } while (lexer_.Accept(","));
  }

  Tensor AsConstant(const Attribute& value, std::string_view where) {
    using enum ElementType;
    if (const auto* data = value.get_if<Tensor>()) return *data;
    if (const auto* list = value.get_if<std::vector<int64_t>>())
      return Tensor::Int64s(*list);
    if (const auto* number = value.get_if<float>())
      return Tensor::Scalar(kF32, *number);
    const auto* whole = value.get_if<int64_t>();
    if (!whole)
      lexer_.Fail(where, "expected a tensor, a number or a list of integers");
    return Tensor::Scalar(kI64, whole ? *whole : 0);
  }

  static constexpr size_t kMostOperators = 256;
  // Each guard's function calls that of the guards before it, recursively.
  static constexpr int kMostGuards = 16;
  // The matcher recurses once for each condition.
  static constexpr int kMostConditions = 64;

  Lexer& lexer_;
  FormulaParser formulas_;
  Rule rule_;
  const std::set<std::string_view> bound_lets_;
  int num_conditions_ = 0;
  bool is_constant_ = false;  // Whether the last guards said so.
};

Rule ParseRule(Lexer& lexer, const std::string& name, const OwnOperators& own) {
  const Lexer start = lexer;
  RuleParser first(lexer, name, own, {});
  Rule rule = first.Parse();
  if (!lexer.ok() || first.lets_to_bind().empty()) return rule;
  lexer = start;
  RuleParser second(lexer, name, own, first.lets_to_bind());
  rule = second.Parse();
  if (const absl::Status status = rule.Validate(); !status.ok())
    lexer.Fail(start.peek().text, status.message());
  return rule;
}

void ParseOperator(Lexer& lexer, OwnOperators& own) {
  const std::string_view where = lexer.peek().text;
  const Op op = ParseOp(lexer);
  FormulaParser formulas(lexer, own);
  std::vector<Pattern> parameters;
  lexer.List("(", ")", [&] {
    const std::string_view name =
        lexer.Expect(Token::Kind::kWord, "a name").text;
    parameters.push_back(pattern::Input(std::string(name)));
    formulas.Define(name, Formula{parameters.back()});
  });
  lexer.Expect("=");
  const Formula formula = formulas.Parse();
  formulas.ExpectAllUsed();
  if (!lexer.ok()) return;
  const pattern::Definition definition{op, parameters, formula.pattern};
  const std::string error =
      Tree(pattern::Call(definition, parameters)).expr().error;
  if (!error.empty()) lexer.Fail(where, error);
  if (!own.try_emplace(op.ToString(), definition, formula.size).second)
    lexer.Fail(where, "an earlier operator has this name");
}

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
  OwnOperators own;
  while (lexer.peek().kind != Token::Kind::kEnd) {
    if (lexer.Accept("operator")) {
      ParseOperator(lexer, own);
      continue;
    }
    lexer.Expect("rule");
    const std::string_view where = lexer.peek().text;
    const std::string name = ParseRuleName(lexer);
    if (!names.insert(name).second)
      lexer.Fail(where, "an earlier rule has this name");
    rules.push_back(ParseRule(lexer, name, own));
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
