#include "graphir/pattern/pattern.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/term.h"

namespace graphir::pattern {
namespace {

using internal::Expr;
using internal::Kind;
using internal::Make;
using internal::Term;
using internal::Tree;

Expr CopyOfCall(const Pattern& call, std::string_view method) {
  Expr expr = Tree::Of(call);
  if (expr.kind != Kind::kCall && expr.error.empty()) {
    expr.error = absl::StrCat(method, " needs a Call");
  }
  return expr;
}

Pattern AddAttribute(const Pattern& call,
                     internal::AttributePattern attribute) {
  Expr expr = CopyOfCall(call, "With");
  std::erase_if(expr.attributes,
                [&](const auto& old) { return old.name == attribute.name; });
  if (const auto* computed = std::get_if<Computed>(&attribute.value);
      computed && expr.error.empty())
    expr.error = Term::Of(*computed).error;
  expr.attributes.push_back(std::move(attribute));
  return Make(std::move(expr));
}

Pattern Reducing(Expr call, const Pattern& x, Captured axes) {
  call.operands = {x};
  call.attributes = {{"axes", std::move(axes)}, {"keepdims", Attribute(1)}};
  call.is_reduction = true;
  return Make(std::move(call));
}

bool Reduces(Op op) {
  const OpInfo* info = OpRegistry::Builtin().Find(op);
  return info && info->Has(Trait::kReduces);
}

// Why `definition` cannot become a function, if it cannot.
std::string MisuseOf(const Definition& definition) {
  if (definition.op.domain().empty() ||
      OpRegistry::Builtin().Find(definition.op))
    return "an operator of your own needs a domain of its own, as in npu." +
           definition.op.name();
  std::vector<std::string> names;
  for (const Pattern& parameter : definition.parameters) {
    const Expr& expr = Tree::Of(parameter);
    if (expr.kind != Kind::kValue || !expr.operands.empty() ||
        std::ranges::count(names, expr.name) > 0)
      return "an operator's parameters must be distinct Inputs";
    names.push_back(expr.name);
  }
  const Expr& formula = Tree::Of(definition.formula);
  std::string error = formula.error;
  if (names.empty() || (!formula.op && formula.kind != Kind::kResult))
    error = "an operator's definition needs a parameter and an operator";
  ForEachExpr(formula, [&](const Expr& expr) {
    const auto is_literal = [](const internal::AttributePattern& attribute) {
      return std::holds_alternative<Attribute>(attribute.value);
    };
    const bool is_plain_call = expr.op && !expr.any_other_attributes &&
                               expr.num_outputs > 0 &&
                               std::ranges::all_of(expr.attributes, is_literal);
    const bool is_parameter = expr.kind == Kind::kValue &&
                              expr.operands.empty() &&
                              std::ranges::count(names, expr.name) > 0;
    if (expr.op == definition.op)
      error = "an operator cannot be defined by itself";
    if (!is_plain_call && !is_parameter && !expr.tensor &&
        expr.kind != Kind::kNumber && expr.kind != Kind::kOmitted &&
        expr.kind != Kind::kResult)
      error =
          "an operator's definition has only its parameters, constants and "
          "operators";
  });
  return error;
}

}  // namespace

Pattern internal::Make(Expr expr) {
  for (const Tree& operand : expr.operands) {
    const Kind kind = operand.expr().kind;
    if (expr.error.empty()) expr.error = operand.expr().error;
    const bool may_be_omitted =
        expr.kind == Kind::kCall || expr.kind == Kind::kOneOf;
    if ((kind == Kind::kVariadic && expr.kind != Kind::kCall) ||
        (kind == Kind::kOmitted && !may_be_omitted)) {
      expr.error = "Variadic and Omitted must be inputs of a Call";
    }
    if (kind == Kind::kUsers) expr.error = "Users must be a whole pattern";
  }
  const bool is_capture = expr.kind == Kind::kScalar ||
                          expr.kind == Kind::kVariadic ||
                          (expr.kind == Kind::kValue && expr.operands.empty());
  if (is_capture && expr.name.empty())
    expr.error = "Input, Scalar and Variadic need a name";
  if (expr.kind == Kind::kCall) Normalize(expr);
  return Tree::Wrap(std::make_shared<const Expr>(std::move(expr)));
}

void internal::ForEachExpr(const Expr& expr,
                           const std::function<void(const Expr&)>& visit) {
  visit(expr);
  // An Optional's second operand lies within its first.
  if (expr.kind == Kind::kOptional)
    return ForEachExpr(expr.operands.front().expr(), visit);
  for (const Tree& operand : expr.operands) ForEachExpr(operand.expr(), visit);
}

void internal::ForEachName(
    const Tree& pattern,
    const std::function<void(const std::string&, std::string_view)>& visit) {
  ForEachExpr(pattern.expr(), [&](const Expr& expr) {
    const auto visit_names = [&](const Computed& computed) {
      Term::Of(computed).ForEach([&](const Term& term) {
        if (!term.name.empty()) visit(term.name, kAnyRole);
      });
    };
    if (expr.computed) visit_names(*expr.computed);
    if (!expr.rest.empty())
      visit(expr.rest, expr.among ? kOperatorRole : "other attributes");
    if (!expr.name.empty()) {
      visit(expr.name, expr.kind == Kind::kScalar     ? kScalarRole
                       : expr.kind == Kind::kVariadic ? "a list of values"
                                                      : "a value");
    }
    for (const auto& attribute : expr.attributes) {
      if (const auto* captured = std::get_if<Captured>(&attribute.value)) {
        visit(captured->name, kAttributeRole);
      } else if (const auto* computed =
                     std::get_if<Computed>(&attribute.value)) {
        visit_names(*computed);
      }
    }
  });
}

bool internal::IsNumber(const Expr& expr, const Choices& choices) {
  const auto is_number = [&](const Tree& operand) {
    return IsNumber(operand.expr(), choices);
  };
  if (const auto choice = choices.find(&expr);
      expr.is_choice() && choice != choices.end())
    return is_number(expr.operands[choice->second]);
  return expr.is_scalar() || (expr.op && !expr.operands.empty() &&
                              std::ranges::all_of(expr.operands, is_number));
}

std::optional<Trait> KindOfOperators(std::string_view word) {
  if (word == "elementwise") return Trait::kElementwise;
  if (word == "layout") return Trait::kSelects;
  if (word == "reshapes") return Trait::kReshapes;
  return word == "reduction" ? std::optional(Trait::kReduces) : std::nullopt;
}

Guard IsFloat() {
  return {"a float tensor", [](const Value& value) {
            return graphir::IsFloat(value.type().element_type());
          }};
}

Guard IsOneOf(std::vector<ElementType> types) {
  const std::string names = absl::StrJoin(
      types, " or ",
      [](std::string* out, ElementType type) { *out += ToString(type); });
  return {"a tensor of " + names,
          [types = std::move(types)](const Value& value) {
            return std::ranges::count(types, value.type().element_type()) > 0;
          }};
}

Guard HasRank(size_t rank) {
  return {absl::StrCat("a tensor of rank ", rank),
          [rank](const Value& value) { return value.type().rank() == rank; }};
}

Guard IsConstant() {
  return {"a constant",
          [](const Value& value) { return ViewConstant(value).has_value(); }};
}

Guard HasOneUse() {
  return {"a value with one use",
          [](const Value& value) { return value.has_one_use(); }};
}

Guard operator&&(Guard a, Guard b) {
  if (!a.accepts) return b;
  if (!b.accepts) return a;
  return {absl::StrCat(a.description, " that is ", b.description),
          [a = std::move(a.accepts), b = std::move(b.accepts)](
              const Value& value) { return a(value) && b(value); }};
}

Pattern::Pattern(double number)
    : Pattern(Make({.kind = Kind::kNumber, .number = number})) {}

Pattern::Pattern(Tensor data)
    : Pattern(Make({.kind = Kind::kTensor, .tensor = std::move(data)})) {}

Pattern Pattern::Computing(const Computed& computed) {
  return Make({.kind = Kind::kComputed,
               .computed = computed,
               .error = Term::Of(computed).error});
}

Pattern Pattern::As(std::string name) const {
  return Make(
      {.kind = Kind::kValue, .operands = {*this}, .name = std::move(name)});
}

Pattern Pattern::Where(Guard guard) const {
  return Make(
      {.kind = Kind::kValue, .operands = {*this}, .guard = std::move(guard)});
}

Pattern Pattern::With(std::string attribute, Attribute value) const {
  return AddAttribute(*this, {std::move(attribute), std::move(value)});
}

Pattern Pattern::With(std::string attribute, Captured value) const {
  return AddAttribute(*this, {std::move(attribute), std::move(value)});
}

Pattern Pattern::WithComputed(std::string attribute,
                              const Computed& value) const {
  return AddAttribute(*this, {std::move(attribute), value});
}

Pattern Pattern::WithOtherAttributes(Captured others) const {
  Expr expr = CopyOfCall(*this, "WithOtherAttributes");
  if (expr.among)
    expr.error = "a set of operators binds its attributes by itself";
  expr.any_other_attributes = true;
  expr.rest = std::move(others.name);
  return Make(std::move(expr));
}

Pattern Pattern::AsWritten() const {
  Expr expr = CopyOfCall(*this, "AsWritten");
  expr.is_as_written = true;
  return Make(std::move(expr));
}

Pattern Pattern::AllResults(std::string name) const {
  Expr call = CopyOfCall(*this, "AllResults");
  call.num_outputs = 0;
  return Make({.kind = Kind::kVariadic,
               .operands = {Make(std::move(call))},
               .name = std::move(name)});
}

Pattern Pattern::WithAnyOtherAttributes() const {
  Expr expr = CopyOfCall(*this, "WithAnyOtherAttributes");
  expr.any_other_attributes = true;
  return Make(std::move(expr));
}

std::vector<Pattern> Pattern::Results(size_t count) const {
  Expr expr = CopyOfCall(*this, "Results");
  expr.num_outputs = count;
  const Pattern call = Make(std::move(expr));
  std::vector<Pattern> results;
  results.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    results.push_back(
        Make({.kind = Kind::kResult, .operands = {call}, .index = i}));
  }
  return results;
}

Pattern Input(std::string name, Guard guard) {
  return Make({.kind = Kind::kValue,
               .name = std::move(name),
               .guard = std::move(guard)});
}

Pattern Scalar(std::string name) {
  return Make({.kind = Kind::kScalar, .name = std::move(name)});
}

Pattern Variadic(std::string name, Guard guard) {
  return Make({.kind = Kind::kVariadic,
               .name = std::move(name),
               .guard = std::move(guard)});
}

Pattern Omitted() { return Make({.kind = Kind::kOmitted}); }

Pattern Call(Op op, const std::vector<Pattern>& inputs) {
  return Make({.kind = Kind::kCall,
               .operands = {inputs.begin(), inputs.end()},
               .op = op});
}

Pattern Call(Operators operators, const std::vector<Pattern>& inputs) {
  std::string name = operators.name;
  return Make({.kind = Kind::kCall,
               .operands = {inputs.begin(), inputs.end()},
               .among = std::move(operators),
               .any_other_attributes = true,
               .rest = std::move(name)});
}

Pattern Call(const Definition& definition, const std::vector<Pattern>& inputs) {
  std::string error = MisuseOf(definition);
  if (error.empty() && inputs.size() != definition.parameters.size())
    error = absl::StrCat(definition.op.ToString(), " takes ",
                         definition.parameters.size(), " inputs, not ",
                         inputs.size());
  return Make({.kind = Kind::kCall,
               .operands = {inputs.begin(), inputs.end()},
               .op = definition.op,
               .definition = std::make_shared<const Definition>(definition),
               .error = std::move(error)});
}

Pattern Reduce(Op op, const Pattern& x, Captured axes) {
  return Reducing({.kind = Kind::kCall,
                   .op = op,
                   .error = Reduces(op) ? "" : "Reduce needs a reduction"},
                  x, std::move(axes));
}

Pattern Reduce(Operators operators, const Pattern& x, Captured axes) {
  const bool reduce = std::ranges::all_of(operators.ops, Reduces) &&
                      std::ranges::count(operators.traits, Trait::kReduces) ==
                          std::ssize(operators.traits);
  if (operators.ops.empty()) operators.traits = {Trait::kReduces};
  Expr call = Tree(Call(std::move(operators), {})).expr();
  if (!reduce) call.error = "Reduce needs reductions";
  return Reducing(std::move(call), x, std::move(axes));
}

Pattern OrOmitted(const Pattern& input) { return OneOf({input, Omitted()}); }

Pattern Through(const Pattern& start, const Pattern& link,
                const Pattern& step) {
  Expr expr{.kind = Kind::kThrough,
            .operands = {start, step},
            .link = Tree::Of(link).name};
  bool is_linked = false;
  ForEachExpr(Tree::Of(step), [&](const Expr& part) {
    is_linked |= part.kind == Kind::kValue && !part.name.empty() &&
                 part.name == expr.link;
    if (part.kind == Kind::kThrough)
      expr.error = "a step cannot have a Through of its own";
  });
  if (!is_linked) expr.error = "a step must use its link, which is an Input";
  return Make(std::move(expr));
}

Pattern Through(const Pattern& start, const Operators& operators) {
  const Pattern link = Input(operators.name + "'s input");
  Expr expr =
      Tree(Through(start, link,
                   Call(operators,
                        {link, Variadic(operators.name + "'s other inputs")})))
          .expr();
  if (operators.name.empty())
    expr.error = "the operators of a Through need a name";
  return Make(std::move(expr));
}

Pattern Users(const Pattern& shared, const Pattern& each) {
  Expr expr{
      .kind = Kind::kUsers, .operands = {each}, .link = Tree::Of(shared).name};
  bool is_shared = false;
  ForEachExpr(Tree::Of(each), [&](const Expr& part) {
    is_shared |= part.kind == Kind::kValue && !part.name.empty() &&
                 part.name == expr.link;
    if (part.kind == Kind::kThrough) expr.error = "Users cannot have a Through";
  });
  if (!is_shared) expr.error = "Users must share a value that has a name";
  return Make(std::move(expr));
}

Pattern OneOf(const std::vector<Pattern>& alternatives) {
  const char* error = alternatives.empty() ? "OneOf needs an alternative" : "";
  return Make({.kind = Kind::kOneOf,
               .operands = {alternatives.begin(), alternatives.end()},
               .error = error});
}

Pattern Optional(const Pattern& call) {
  const Tree tree(call);
  const Expr& expr = tree.expr();
  if (expr.kind != Kind::kCall || expr.operands.empty()) {
    return Make(
        {.kind = Kind::kOneOf, .error = "Optional needs a Call with an input"});
  }
  return Make(
      {.kind = Kind::kOptional, .operands = {call, expr.operands.front()}});
}

Pattern operator+(const Pattern& a, const Pattern& b) {
  return Call(ops::kAdd, {a, b});
}
Pattern operator-(const Pattern& a, const Pattern& b) {
  return Call(ops::kSub, {a, b});
}
Pattern operator*(const Pattern& a, const Pattern& b) {
  return Call(ops::kMul, {a, b});
}
Pattern operator/(const Pattern& a, const Pattern& b) {
  return Call(ops::kDiv, {a, b});
}
Pattern operator-(const Pattern& a) { return Call(ops::kNeg, {a}); }

Pattern Pow(const Pattern& base, const Pattern& exponent) {
  return Call(ops::kPow, {base, exponent});
}
Pattern Sqrt(const Pattern& x) { return Call(ops::kSqrt, {x}); }
Pattern Erf(const Pattern& x) { return Call(ops::kErf, {x}); }
Pattern Tanh(const Pattern& x) { return Call(ops::kTanh, {x}); }
Pattern Sigmoid(const Pattern& x) { return Call(ops::kSigmoid, {x}); }
Pattern Gelu(const Pattern& x) { return Call(ops::kGelu, {x}); }
Pattern Swish(const Pattern& x) { return Call(ops::kSwish, {x}); }

}  // namespace graphir::pattern
