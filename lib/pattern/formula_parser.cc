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
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "lib/ops/arithmetic.h"
#include "lib/ops/builtin_ops.h"
#include "lib/pattern/expr.h"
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
  } else if (!names_.emplace(name, std::move(formula)).second) {
    lexer_.Fail(name, absl::StrCat("'", name, "' is defined already"));
  }
  unused_.insert(name);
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

// Every cycle of the grammar passes through here.
Formula FormulaParser::ParseSigned() {
  const std::string_view where = lexer_.peek().text;
  if (depth_ == kMostDepth) {
    lexer_.Fail(where,
                absl::StrCat("formulas nest at most ", kMostDepth, " deep"));
    return {0};
  }
  const bool is_negative = where.starts_with('-');
  ++depth_;
  Formula formula =
      lexer_.Accept("-") ? ParseSigned() : ParsePower(ParseOperand());
  --depth_;
  if (!is_negative) return formula;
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

Formula FormulaParser::ParseNamed() {
  const std::string_view word = lexer_.peek().text;
  if (const auto known = names_.find(word); known != names_.end()) {
    lexer_.Take();
    unused_.erase(word);
    return known->second;
  }
  if (ElementTypeFromName(word)) return {ParseTensor(lexer_)};
  if (IsKeyword(word)) return ParseFunction(word);
  const Op op = ParseOp(lexer_);
  if (lexer_.At("(")) return ParseCall(op, word);
  std::vector<std::string> names;
  for (const auto& [name, formula] : names_) names.emplace_back(name);
  lexer_.Fail(word, UnknownName("name", word, names).message());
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

Formula FormulaParser::ParseCall(Op op, std::string_view where) {
  if (const absl::Status status = CheckExists(op); !status.ok())
    lexer_.Fail(where, status.message());
  std::vector<Formula> inputs;
  lexer_.List("(", ")", [&] { inputs.push_back(Parse()); });
  Pattern call = Call(op, PatternsOf(inputs));
  const int num_attributes = lexer_.At("{") ? ParseCallAttributes(call) : 0;
  return Compose(inputs, call, where, 1 + num_attributes);
}

int FormulaParser::ParseCallAttributes(Pattern& call) {
  std::set<std::string> seen;
  lexer_.List("{", "}", [&] {
    const std::string_view where = lexer_.peek().text;
    if (lexer_.Accept("*")) {
      call = call.WithAnyOtherAttributes();
      return;
    }
    const std::string name = lexer_.ExpectName();
    if (!seen.insert(name).second)
      lexer_.Fail(where, absl::StrCat(Quote(name), " is given twice"));
    CheckSize(static_cast<int>(seen.size()), where);
    lexer_.Expect("=");
    if (lexer_.Accept("@")) {
      call = call.With(name, Captured{lexer_.ExpectName()});
      return;
    }
    call = call.With(name, ParseAttribute(lexer_, [&]() -> Graph* {
                       lexer_.Fail(where, "a rule cannot have a graph");
                       return nullptr;
                     }));
  });
  return static_cast<int>(seen.size());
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
  return Compose(std::vector{a, b}, Call(op, {a.pattern, b.pattern}), sign);
}

Formula FormulaParser::Compose(std::span<const Formula> operands,
                               Pattern pattern, std::string_view where,
                               int own_size) {
  int size = own_size;
  for (const Formula& operand : operands)
    size = std::min(size + operand.size, kMostSize + 1);
  CheckSize(size, where);
  if (const std::string error = Tree(pattern).expr().error; !error.empty())
    lexer_.Fail(where, error);
  return lexer_.ok() ? Formula{std::move(pattern), size} : Formula{0};
}

void FormulaParser::CheckSize(int size, std::string_view where) {
  if (size <= kMostSize) return;
  lexer_.Fail(where,
              absl::StrCat("a formula has at most ", kMostSize, " parts"));
}

}  // namespace graphir::pattern::internal
