#include "graphir/pattern/computed.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/text/printer.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/term.h"
#include "lib/support/errors.h"

namespace graphir::pattern {
namespace {

using internal::Builtin;
using internal::Fact;
using internal::Term;

int PrecedenceOf(std::string_view function) {
  constexpr std::pair<std::string_view, int> kSigns[] = {
      {"^", 1},  {"*", 2},   {"/", 2},   {"+", 3},  {"-", 3},
      {"==", 4}, {"!=", 4},  {"<", 4},   {"<=", 4}, {">", 4},
      {">=", 4}, {"not", 5}, {"and", 6}, {"or", 7}};
  for (const auto& [sign, precedence] : kSigns) {
    if (sign == function) return precedence;
  }
  return 0;
}

std::string TextOf(std::string_view function, const Term& call) {
  std::vector<std::string> parts;
  for (const Computed& each : call.arguments) {
    const Term& argument = Term::Of(each);
    const int slack = parts.empty() ? 0 : 1;
    const bool needs_brackets =
        call.precedence > 0 && argument.precedence + slack > call.precedence;
    parts.push_back(needs_brackets ? "(" + argument.text + ")" : argument.text);
  }
  const std::string list = absl::StrJoin(parts, ", ");
  if (function == "list") return absl::StrCat("[", list, "]");
  if (function == "not") return "not " + list;
  if (call.precedence == 0) return absl::StrCat(function, "(", list, ")");
  return absl::StrJoin(parts, absl::StrCat(" ", function, " "));
}

std::string MisuseOf(std::string_view function, const Term& call) {
  if (!call.function) {
    std::vector<std::string> names;
    for (const Builtin& each : internal::Builtins())
      names.emplace_back(each.name);
    return std::string(UnknownName("function", function, names).message());
  }
  const size_t count = call.arguments.size();
  if (count < call.function->least_arguments ||
      count > call.function->most_arguments)
    return absl::StrCat(function, " cannot take ", count,
                        count == 1 ? " argument" : " arguments");
  for (const Computed& argument : call.arguments) {
    if (!Term::Of(argument).error.empty()) return Term::Of(argument).error;
  }
  return "";
}

Term TermFor(const internal::Expr& expr) {
  if (expr.computed) return Term::Of(*expr.computed);
  if (expr.kind == internal::Kind::kNumber)
    return Term::Of(Computed(expr.number));
  if (!expr.name.empty()) return {.text = expr.name, .name = expr.name};
  // A guard, or OrOmitted, leaves the name as it is.
  if (expr.kind == internal::Kind::kValue ||
      (expr.kind == internal::Kind::kOneOf && expr.operands.size() == 2 &&
       expr.operands[1].expr().kind == internal::Kind::kOmitted))
    return TermFor(expr.operands.front().expr());
  return {.error = "a Computed can read only a pattern that has a name"};
}

}  // namespace

Computed Term::Wrap(Term term) {
  return Computed(std::make_shared<const Term>(std::move(term)));
}

Fact Term::Lookup(std::string_view name, const MatchResult& match) {
  const MatchResult::Bound* bound = match.Find(name);
  Fact::List items;
  if (!bound) {
    for (const MatchResult& step : match.steps()) {
      if (step.Has(name)) items.push_back(Lookup(name, step));
    }
    return items.empty() ? Fact{Fact::Absent()} : Fact{std::move(items)};
  }
  if (Value* value = match.value(name)) return {value};
  if (const std::optional<double> number = match.scalar(name)) return {*number};
  if (const Attribute* attribute = match.attribute(name))
    return Fact::From(*attribute);
  if (const auto* rest = std::get_if<MatchResult::Rest>(bound))
    return {rest->op.ToString()};
  if (!std::holds_alternative<std::span<Value* const>>(*bound))
    return {Fact::Absent()};
  for (Value* value : match.values(name))
    items.push_back(value ? Fact{value} : Fact{Fact::Absent()});
  return {std::move(items)};
}

Fact Term::Evaluate(const MatchResult& match) const {
  using enum Builtin::Takes;
  if (!function) return name.empty() ? literal : Lookup(name, match);
  Fact::List facts;
  for (const Computed& argument : arguments) {
    Fact fact = Of(argument).Evaluate(match);
    if (function->takes == kData) fact = fact.ToData();
    if (function->takes != kAnything &&
        (fact.As<Fact::Unknown>() || fact.As<Fact::Absent>()))
      return fact;
    facts.push_back(std::move(fact));
  }
  return function->compute(facts);
}

bool Term::MayBeBool() const {
  return literal.As<bool>() || precedence >= PrecedenceOf("==") ||
         (function && (function->name == "has" || function->name == "select"));
}

void Term::ForEach(const std::function<void(const Term&)>& visit) const {
  visit(*this);
  for (const Computed& argument : arguments) Of(argument).ForEach(visit);
}

Computed::Computed(ElementType type)
    : Computed(Term::Wrap(
          {std::string(graphir::ToString(type)), Fact::From(type)})) {}

Computed::Computed(const Pattern& named)
    : Computed(Term::Wrap(TermFor(internal::Tree::Of(named)))) {}

Computed::Computed(const Captured& attribute)
    : Computed(Term::Wrap({.text = "@" + attribute.name,
                           .name = attribute.name,
                           .is_attribute = true})) {}

Computed Computed::Real(double number) {
  return Term::Wrap({absl::StrCat(number), {number}});
}

Computed Computed::Literal(const Attribute& attribute) {
  return Term::Wrap({Describe(attribute), Fact::From(attribute)});
}

Computed Computed::Call(std::string_view function,
                        std::vector<Computed> arguments) {
  Term call{.function = internal::FindBuiltin(function),
            .arguments = std::move(arguments),
            .precedence = PrecedenceOf(function)};
  call.text = TextOf(function, call);
  call.error = MisuseOf(function, call);
  return Term::Wrap(std::move(call));
}

std::string Computed::ToString() const { return term_->text; }

Computed operator+(const Computed& a, const Computed& b) {
  return Computed::Call("+", {a, b});
}
Computed operator-(const Computed& a, const Computed& b) {
  return Computed::Call("-", {a, b});
}
Computed operator*(const Computed& a, const Computed& b) {
  return Computed::Call("*", {a, b});
}
Computed operator/(const Computed& a, const Computed& b) {
  return Computed::Call("/", {a, b});
}
Computed operator==(const Computed& a, const Computed& b) {
  return Computed::Call("==", {a, b});
}
Computed operator!=(const Computed& a, const Computed& b) {
  return Computed::Call("!=", {a, b});
}
Computed operator<(const Computed& a, const Computed& b) {
  return Computed::Call("<", {a, b});
}
Computed operator<=(const Computed& a, const Computed& b) {
  return Computed::Call("<=", {a, b});
}
Computed operator>(const Computed& a, const Computed& b) {
  return Computed::Call(">", {a, b});
}
Computed operator>=(const Computed& a, const Computed& b) {
  return Computed::Call(">=", {a, b});
}
Computed operator&&(const Computed& a, const Computed& b) {
  return Computed::Call("and", {a, b});
}
Computed operator||(const Computed& a, const Computed& b) {
  return Computed::Call("or", {a, b});
}
Computed operator!(const Computed& a) { return Computed::Call("not", {a}); }

}  // namespace graphir::pattern
