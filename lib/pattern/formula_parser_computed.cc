// Parses what a rule computes from its match: conditions, attributes and
// constants.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/formula_parser.h"
#include "lib/pattern/term.h"
#include "lib/support/errors.h"

namespace graphir::pattern::internal {
namespace {

// By level, from the tightest.
constexpr std::string_view kSignsByLevel[] = {
    "* /", "+ -", "== != < <= > >=", "", "and", "or"};
constexpr int kLevelOfNot = 3;

bool IsAmong(std::string_view token, std::string_view signs) {
  return !token.empty() &&
         absl::c_linear_search(absl::StrSplit(signs, ' '), token);
}

bool IsFunction(const Token& token) {
  return token.kind == Token::Kind::kWord && FindBuiltin(token.text) &&
         !IsAmong(token.text, "and or not");
}

Computed AsComputed(const Formula& formula) {
  const Expr& expr = Tree::Of(formula.pattern);
  if (const std::optional<int64_t> whole =
          formula.number ? Fact{*formula.number}.ToInteger() : std::nullopt)
    return *whole;
  if (expr.tensor && expr.tensor->element_type() == ElementType::kI64 &&
      expr.tensor->rank() == 1)
    return Computed::Literal(expr.tensor->ToInts());
  return formula.pattern;
}

bool HasNames(const Computed& computed) {
  bool has_names = false;
  Term::Of(computed).ForEach(
      [&](const Term& term) { has_names |= !term.name.empty(); });
  return has_names;
}

}  // namespace

Computed FormulaParser::ParseComputed() {
  return AsComputed(ParseComputedAt(kLoosestLevel));
}

bool FormulaParser::IsKnownAhead(const Formula& formula) {
  const Expr& expr = Tree::Of(formula.pattern);
  return expr.is_scalar() || expr.computed || expr.tensor;
}

// The three functions that formulas have too are left to those.
bool FormulaParser::AtComputed() const {
  const Token& token = lexer_.peek();
  return lexer_.At("@") || lexer_.At("[") ||
         (IsFunction(token) && !IsAmong(token.text, "sqrt exp log") &&
          IsFollowedBy("("));
}

// Anything else is a value as `.gir` writes it.
bool FormulaParser::AtComputedAttribute() const {
  Lexer ahead = lexer_;
  for (int depth = 0; ahead.ok();) {
    const Token token = ahead.Take();
    if (token.kind == Token::Kind::kEnd ||
        (depth == 0 && IsAmong(token.text, ", }")))
      break;
    if (IsAmong(token.text, "@ ( + - * / ^ == != <= >=")) return true;
    if (token.kind == Token::Kind::kWord) {
      if (ahead.At("(")) return IsFunction(token);
      return (names_.contains(token.text) || token.text == "pi" ||
              ElementTypeFromName(token.text)) &&
             !ahead.At("[") && ahead.peek().kind != Token::Kind::kWord;
    }
    depth += token.text == "[" ? 1 : token.text == "]" ? -1 : 0;
  }
  return false;
}

Formula FormulaParser::ParseComputedAt(int level) {
  if (level < 0) return ParseComputedOperand();
  std::vector<std::string_view> nots;
  while (level == kLevelOfNot && lexer_.At("not") && !names_.contains("not"))
    nots.push_back(lexer_.Take().text);
  Formula left = ParseComputedAt(level - 1);
  for (const std::string_view sign : nots)
    left = Computing(sign, {&left, 1}, sign);
  while (IsAmong(lexer_.peek().text, kSignsByLevel[level])) {
    const std::string_view sign = lexer_.Take().text;
    left = Computing(sign, std::vector{left, ParseComputedAt(level - 1)}, sign);
  }
  return left;
}

Formula FormulaParser::ParseComputedOperand() {
  if (!HasRoom()) return {0};
  ++depth_;
  const Token token = lexer_.peek();
  const bool is_negative = token.text.starts_with('-');
  std::vector<Formula> items;
  const auto parse_item = [&] {
    items.push_back(ParseComputedAt(kLoosestLevel));
    CheckSize(static_cast<int>(items.size()), token.text);
  };
  Formula operand = {0};
  if (lexer_.Accept("-")) {
    operand = ParseComputedOperand();
  } else if (token.kind == Token::Kind::kNumber) {
    int64_t whole = 0;
    const bool is_whole =
        absl::SimpleAtoi(token.text.substr(is_negative ? 1 : 0), &whole);
    const double number = ParseLiteral(lexer_.Take().text).number.value_or(0);
    operand = {is_whole ? Computed(whole) : Computed(number)};
  } else if (token.kind == Token::Kind::kString) {
    operand = {Computed::Literal(lexer_.ExpectString())};
  } else if (lexer_.Accept("@")) {
    operand = {Computed(Captured{lexer_.ExpectName()})};
  } else if (lexer_.Accept("(")) {
    operand = ParseComputedAt(kLoosestLevel);
    lexer_.Expect(")");
  } else if (lexer_.At("[")) {
    lexer_.List("[", "]", parse_item);
    operand = Computing("list", items, token.text);
  } else if (token.kind == Token::Kind::kWord && IsFollowedBy("(")) {
    lexer_.Take();
    lexer_.List("(", ")", parse_item);
    operand = Computing(token.text, items, token.text);
  } else {
    operand = ParseComputedName();
  }
  if (lexer_.At("^")) {
    const std::string_view sign = lexer_.Take().text;
    operand =
        Computing(sign, std::vector{operand, ParseComputedOperand()}, sign);
  }
  --depth_;
  if (!is_negative) return operand;
  return Computing("*", std::vector{Number(-1, token.text), operand},
                   token.text);
}

Formula FormulaParser::ParseComputedName() {
  const std::string_view word =
      lexer_.Expect(Token::Kind::kWord, "a name or a number").text;
  unused_.erase(word);
  if (const std::optional<ElementType> type = ElementTypeFromName(word))
    return {Computed(*type)};
  if (operators_.contains(word)) return {Computed(Input(std::string(word)))};
  const auto known = names_.find(word);
  if (known == names_.end()) {
    if (word == "pi") return {Computed(std::numbers::pi)};
    if (word == "inf") return {Computed(HUGE_VAL)};
    std::vector<std::string> names;
    for (const auto& [name, formula] : names_) names.emplace_back(name);
    lexer_.Fail(word, UnknownName("name", word, names).message());
    return {0};
  }
  Computed computed = AsComputed(known->second);
  if (!Term::Of(computed).error.empty()) {
    lets_to_bind_.insert(known->first);
    computed = Input(std::string(word));
  }
  const bool is_computed = Tree::Of(known->second.pattern).computed.has_value();
  return {.pattern = computed,
          .size = is_computed ? known->second.size : 1,
          .varies = known->second.varies};
}

Formula FormulaParser::Computing(std::string_view function,
                                 std::span<const Formula> arguments,
                                 std::string_view where) {
  const Builtin* builtin = FindBuiltin(function);
  std::vector<Computed> operands;
  for (const Formula& argument : arguments) {
    operands.push_back(AsComputed(argument));
    if (argument.varies && builtin && builtin->takes == Builtin::Takes::kData) {
      lexer_.Fail(
          where,
          absl::StrCat("the match has no scalar ", operands.back().ToString(),
                       "; to read a value's numbers, make it `constant`"));
    }
  }
  Computed call = Computed::Call(function, std::move(operands));
  if (Term::Of(call).error.empty() && !HasNames(call)) {
    Fact fact = Term::Of(call).Evaluate(MatchResult());
    if (fact.As<Fact::Unknown>()) lexer_.Fail(where, "this gives nothing");
    const std::optional<double> number = fact.ToNumber();
    call = Term::Wrap({.text = number ? absl::StrCat(*number) : call.ToString(),
                       .literal = std::move(fact),
                       .precedence = number ? 0 : Term::Of(call).precedence});
  }
  return Compose(arguments, call, where);
}

}  // namespace graphir::pattern::internal
