#include "lib/pattern/formula_parser.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "lib/ops/arithmetic.h"
#include "lib/ops/builtin_ops.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/term.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"
#include "lib/text/literal_parser.h"

namespace graphir::pattern::internal {
namespace {

// They bound the recursion of the parser, and of all that walks a pattern.
constexpr int kMostDepth = 64;
constexpr int kMostSize = 1000;

constexpr std::string_view kKeywords[] = {
    "_",       "exp",  "let",  "log",     "match",   "optional", "pi",
    "replace", "rule", "sqrt", "subject", "through", "where"};

bool IsKeyword(std::string_view word) {
  return std::ranges::count(kKeywords, word) > 0;
}

// A misspelt operator would otherwise just never match.
absl::Status CheckExists(Op op) {
  if (!op.domain().empty() || OpRegistry::Builtin().Find(op))
    return absl::OkStatus();
  std::vector<std::string> names;
  for (const auto& [known, info] : StandardOps()) {
    if (known.domain().empty()) names.push_back(known.name());
  }
  std::ranges::sort(names);
  return UnknownName("operator", op.name(), names);
}

std::vector<Pattern> PatternsOf(std::span<const Formula> formulas) {
  std::vector<Pattern> patterns;
  for (const Formula& formula : formulas) patterns.push_back(formula.pattern);
  return patterns;
}

}  // namespace

void FormulaParser::Define(std::string_view name, Formula formula) {
  if (IsKeyword(name) || ElementTypeFromName(name)) {
    lexer_.Fail(name, absl::StrCat("'", name, "' is a reserved word"));
  } else if (operators_.contains(name) ||
             !names_.emplace(name, std::move(formula)).second) {
    lexer_.Fail(name, absl::StrCat("'", name, "' is defined already"));
  }
  unused_.insert(name);
}

void FormulaParser::Define(std::string_view name, Operators operators) {
  Define(name, Formula{0});
  names_.erase(name);
  operators_.emplace(name, std::move(operators));
}

void FormulaParser::ExpectAllUsed() {
  if (unused_.empty()) return;
  const std::string_view first = std::ranges::min(
      unused_, {}, [](std::string_view name) { return name.data(); });
  lexer_.Fail(first, absl::StrCat("'", first, "' is never used"));
}

Formula FormulaParser::Parse() {
  const std::string_view where = lexer_.peek().text;
  std::vector<Formula> choices = {ParseSum()};
  while (lexer_.Accept("|")) choices.push_back(ParseSum());
  return choices.size() == 1
             ? choices[0]
             : Compose(choices, OneOf(PatternsOf(choices)), where);
}

std::vector<Pattern> FormulaParser::ParseList() {
  std::vector<Pattern> patterns;
  int size = 0;
  do {
    const std::string_view where = lexer_.peek().text;
    const Formula formula = Parse();
    CheckSize(size += formula.size, where);
    patterns.push_back(formula.pattern);
  } while (lexer_.Accept(","));
  return patterns;
}

Formula FormulaParser::Guarded(const Formula& formula, Guard guard,
                               std::string_view where) {
  if (!guard.accepts) return formula;
  return Compose({&formula, 1}, formula.pattern.Where(std::move(guard)), where);
}

double FormulaParser::ParseNumber() {
  const std::string_view where = lexer_.peek().text;
  const std::optional<double> number = ParseSum().number;
  if (!number) lexer_.Fail(where, "expected a number");
  return number.value_or(0);
}

Formula FormulaParser::ParseSum() {
  Formula sum = ParseProduct();
  while (lexer_.At("+") || lexer_.At("-")) {
    const std::string_view sign = lexer_.Take().text;
    sum = Combine(sign, sum, ParseProduct());
  }
  return sum;
}

Formula FormulaParser::ParseProduct() {
  Formula product = ParseSigned();
  while (lexer_.At("*") || lexer_.At("/")) {
    const std::string_view sign = lexer_.Take().text;
    product = Combine(sign, product, ParseSigned());
  }
  return product;
}

bool FormulaParser::HasRoom() {
  if (depth_ == kMostDepth)
    lexer_.Fail(lexer_.peek().text,
                absl::StrCat("formulas nest at most ", kMostDepth, " deep"));
  return lexer_.ok();
}

// Every cycle of the grammar passes through here, or ParseComputedOperand.
Formula FormulaParser::ParseSigned() {
  const std::string_view where = lexer_.peek().text;
  if (!HasRoom()) return {0};
  const bool is_negative = where.starts_with('-');
  ++depth_;
  Formula formula =
      lexer_.Accept("-") ? ParseSigned() : ParsePower(ParseOperand());
  --depth_;
  if (!is_negative) return formula;
  if (Tree::Of(formula.pattern).computed)
    return Computing("*", std::vector{Number(-1, where), formula}, where);
  return formula.number ? Number(-*formula.number, where)
                        : Compose({&formula, 1}, -formula.pattern, where);
}

Formula FormulaParser::ParsePower(Formula base) {
  if (!lexer_.At("^")) return base;
  const std::string_view sign = lexer_.Take().text;
  return Combine(sign, base, ParseSigned());
}

Formula FormulaParser::ParseOperand() {
  const Token::Kind kind = lexer_.peek().kind;
  if (AtComputed()) {
    Formula computed = ParseComputedOperand();
    // A list of integers is a constant that a match may have too.
    const Attribute list =
        Term::Of(Computed(computed.pattern)).literal.ToAttribute().value_or(0);
    if (list.get_if<Ints>())
      computed.pattern = Tensor::Int64s(*list.get_if<Ints>());
    return computed;
  }
  if (kind == Token::Kind::kNumber) return ParseLiteral(lexer_.Take().text);
  if (kind == Token::Kind::kWord || kind == Token::Kind::kString)
    return ParseNamed();
  if (!lexer_.Accept("(")) {
    lexer_.FailExpected("a formula");
    return {0};
  }
  Formula inner = Parse();
  lexer_.Expect(")");
  return inner;
}

// Its sign is left to ParseSigned, so that -2^2 is -4.
Formula FormulaParser::ParseLiteral(std::string_view text) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number))
    lexer_.Fail(text, absl::StrCat(Quote(text), " is not a number"));
  return Number(std::abs(number), text);
}

bool FormulaParser::IsFollowedBy(std::string_view text) const {
  Lexer ahead = lexer_;
  ahead.Take();
  return ahead.At(text);
}

const Operators* FormulaParser::AcceptOperators() {
  const auto it = operators_.find(lexer_.peek().text);
  if (it == operators_.end()) return nullptr;
  unused_.erase(lexer_.Take().text);
  return &it->second;
}

Op FormulaParser::ParseKnownOp() {
  const std::string_view where = lexer_.peek().text;
  const Op op = ParseOp(lexer_);
  if (const absl::Status status = CheckExists(op); !status.ok())
    lexer_.Fail(where, status.message());
  return op;
}

Formula FormulaParser::ParseNamed() {
  const std::string_view word = lexer_.peek().text;
  const bool is_applied = lexer_.peek().kind == Token::Kind::kString ||
                          IsFollowedBy("(") || IsFollowedBy(":");
  if (const auto known = names_.find(word);
      known != names_.end() && !is_applied) {
    lexer_.Take();
    unused_.erase(word);
    if (!lexer_.Accept("?")) return known->second;
    const Formula& input = known->second;
    return or_omitted_
        .try_emplace(word, Compose({&input, 1}, OrOmitted(input.pattern), word))
        .first->second;
  }
  if (ElementTypeFromName(word)) return {ParseTensor(lexer_)};
  if (is_applied && lexer_.Accept("through")) return ParseThrough(word);
  if (is_applied && lexer_.Accept("users")) return ParseUsers(word);
  if (is_applied && lexer_.Accept("reduce")) return ParseReduce(word);
  if (IsKeyword(word)) return ParseFunction(word);
  if (is_applied) return ParseCall(word);
  std::vector<std::string> names;
  for (const auto& [name, formula] : names_) names.emplace_back(name);
  lexer_.Fail(word, operators_.contains(word)
                        ? "an operator needs its inputs"
                        : UnknownName("name", word, names).message());
  return {0};
}

Formula FormulaParser::ParseFunction(std::string_view name) {
  if (lexer_.Accept("_")) return {Omitted()};
  if (lexer_.Accept("pi")) return Number(std::numbers::pi, name);
  if (name != "optional" && name != "sqrt" && name != "exp" && name != "log")
    lexer_.FailExpected("a formula");
  lexer_.Take();
  lexer_.Expect("(");
  const Formula argument = Parse();
  lexer_.Expect(")");
  if (name == "optional")
    return Compose({&argument, 1}, Optional(argument.pattern), name);
  if (!argument.number) {
    if (IsKnownAhead(argument)) return Computing(name, {&argument, 1}, name);
    lexer_.Fail(
        name,
        absl::StrCat(
            name,
            " is for numbers; the operator's name starts with a capital"));
    return {0};
  }
  const double x = *argument.number;
  return Number(name == "sqrt"  ? std::sqrt(x)
                : name == "exp" ? std::exp(x)
                                : std::log(x),
                name);
}

Formula FormulaParser::ParseThrough(std::string_view where) {
  lexer_.Expect("(");
  std::vector<Formula> parts = {Parse()};
  lexer_.Expect(",");
  if (const Operators* operators = AcceptOperators()) {
    lexer_.Expect(")");
    return Compose(parts, Through(parts[0].pattern, *operators), where, 4);
  }
  parts.push_back(Parse());
  lexer_.Expect(",");
  parts.push_back(Parse());
  lexer_.Expect(")");
  return Compose(parts,
                 Through(parts[0].pattern, parts[1].pattern, parts[2].pattern),
                 where);
}

Formula FormulaParser::ParseUsers(std::string_view where) {
  lexer_.Expect("(");
  std::vector<Formula> parts = {Parse()};
  lexer_.Expect(",");
  parts.push_back(Parse());
  lexer_.Expect(")");
  return Compose(parts, Users(parts[0].pattern, parts[1].pattern), where);
}

Formula FormulaParser::ParseReduce(std::string_view where) {
  lexer_.Expect("(");
  const Operators* operators = AcceptOperators();
  const Op op = operators ? ops::kReduceMean : ParseKnownOp();
  lexer_.Expect(",");
  const Formula input = Parse();
  lexer_.Expect(")");
  Pattern call = operators ? Reduce(*operators, input.pattern, {})
                           : Reduce(op, input.pattern, {});
  const int size = ParseCallAttributes(call);
  for (const auto& [name, value] : Tree::Of(call).attributes) {
    if (const auto* captured = std::get_if<Captured>(&value);
        captured && captured->name.empty())
      lexer_.Fail(where, "a reduction needs its axes, as in {axes = @axes}");
  }
  return Compose({&input, 1}, call, where, 1 + size);
}

Formula FormulaParser::ParseCall(std::string_view where) {
  const Operators* operators = AcceptOperators();
  const Op op = operators ? ops::kIdentity : ParseKnownOp();
  std::vector<Formula> inputs;
  lexer_.List("(", ")", [&] { inputs.push_back(Parse()); });
  const auto own = own_.find(op.ToString());
  Pattern call = operators ? Call(*operators, PatternsOf(inputs))
                 : own != own_.end()
                     ? Call(own->second.definition, PatternsOf(inputs))
                     : Call(op, PatternsOf(inputs));
  int size = own == own_.end() ? 1 : 1 + own->second.size;
  if (lexer_.At("{") && own != own_.end())
    lexer_.Fail(lexer_.peek().text,
                "an operator that the file defines has no attributes");
  if (lexer_.At("{")) size += ParseCallAttributes(call);
  return Compose(inputs, call, where, size);
}

int FormulaParser::ParseCallAttributes(Pattern& call) {
  std::set<std::string> seen;
  int size = 0;
  lexer_.List("{", "}", [&] {
    const std::string_view where = lexer_.peek().text;
    if (lexer_.Accept("*")) {
      call = lexer_.peek().kind == Token::Kind::kWord
                 ? call.WithOtherAttributes({lexer_.ExpectName()})
                 : call.WithAnyOtherAttributes();
      return;
    }
    const std::string name = lexer_.ExpectName();
    if (!seen.insert(name).second)
      lexer_.Fail(where, absl::StrCat(Quote(name), " is given twice"));
    CheckSize(++size, where);
    lexer_.Expect("=");
    if (!AtComputedAttribute()) {
      call = call.With(name, ParseAttribute(lexer_, [&]() -> Graph* {
                         lexer_.Fail(where, "a rule cannot have a graph");
                         return nullptr;
                       }));
      return;
    }
    const Formula formula = ParseComputedAt(kLoosestLevel);
    const Computed computed(formula.pattern);
    const Term& term = Term::Of(computed);
    const std::optional<Attribute> literal = term.literal.ToAttribute();
    call = term.is_attribute ? call.With(name, Captured{term.name})
           : literal         ? call.With(name, *literal)
                             : call.With(name, computed);
    size += formula.size - 1;
  });
  return size;
}

Formula FormulaParser::Number(double number, std::string_view where) {
  if (!std::isfinite(number)) {
    lexer_.Fail(where, "this gives no finite number");
    number = 0;
  }
  return {number, 1, number};
}

Formula FormulaParser::Combine(std::string_view sign, const Formula& a,
                               const Formula& b) {
  const Op op = sign == "+"   ? ops::kAdd
                : sign == "-" ? ops::kSub
                : sign == "*" ? ops::kMul
                : sign == "/" ? ops::kDiv
                              : ops::kPow;
  if (a.number && b.number)
    return Number(ComputeArithmetic(op, *a.number, *b.number), sign);
  if (IsKnownAhead(a) && IsKnownAhead(b) &&
      (Tree::Of(a.pattern).computed || Tree::Of(b.pattern).computed))
    return Computing(sign, std::vector{a, b}, sign);
  return Compose(std::vector{a, b}, Call(op, {a.pattern, b.pattern}), sign);
}

Formula FormulaParser::Compose(std::span<const Formula> operands,
                               Pattern pattern, std::string_view where,
                               int own_size) {
  int size = own_size;
  for (const Formula& operand : operands)
    size = std::min(size + operand.size, kMostSize + 1);
  CheckSize(size, where);
  if (const std::string error = Tree::Of(pattern).error; !error.empty())
    lexer_.Fail(where, error);
  return lexer_.ok() ? Formula{std::move(pattern), size} : Formula{0};
}

void FormulaParser::CheckSize(int size, std::string_view where) {
  if (size <= kMostSize) return;
  lexer_.Fail(where,
              absl::StrCat("a formula has at most ", kMostSize, " parts"));
}

}  // namespace graphir::pattern::internal
