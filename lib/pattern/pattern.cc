#include "graphir/pattern/pattern.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/pattern/expr.h"

namespace graphir::pattern {
namespace {

using internal::Expr;
using internal::Kind;
using internal::Tree;

Pattern Make(Expr expr) {
  for (const Tree& operand : expr.operands) {
    const Kind kind = operand.expr().kind;
    if (expr.error.empty()) expr.error = operand.expr().error;
    const bool may_be_omitted =
        expr.kind == Kind::kCall || expr.kind == Kind::kOneOf;
    if ((kind == Kind::kVariadic && expr.kind != Kind::kCall) ||
        (kind == Kind::kOmitted && !may_be_omitted)) {
      expr.error = "Variadic and Omitted must be inputs of a Call";
    }
  }
  const bool is_capture = expr.kind == Kind::kScalar ||
                          expr.kind == Kind::kVariadic ||
                          (expr.kind == Kind::kValue && expr.operands.empty());
  if (is_capture && expr.name.empty())
    expr.error = "Input, Scalar and Variadic need a name";
  if (expr.kind == Kind::kCall) Normalize(expr);
  return Tree::Wrap(std::make_shared<const Expr>(std::move(expr)));
}

Expr CopyOfCall(const Pattern& call, std::string_view method) {
  Expr expr = Tree(call).expr();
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
  expr.attributes.push_back(std::move(attribute));
  return Make(std::move(expr));
}

}  // namespace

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
    if (!expr.name.empty()) {
      visit(expr.name, expr.kind == Kind::kScalar     ? kScalarRole
                       : expr.kind == Kind::kVariadic ? "a list of values"
                                                      : "a value");
    }
    for (const auto& attribute : expr.attributes) {
      if (const auto* captured = std::get_if<Captured>(&attribute.value)) {
        visit(captured->name, kAttributeRole);
      }
    }
  });
}

bool internal::IsNumber(const Expr& expr, const Choices& choices) {
  const auto is_number = [&](const Tree& operand) {
    return IsNumber(operand.expr(), choices);
  };
  if (const auto choice = choices.find(&expr); choice != choices.end())
    return is_number(expr.operands[choice->second]);
  return expr.is_scalar() || (expr.op && !expr.operands.empty() &&
                              std::ranges::all_of(expr.operands, is_number));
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

Pattern Reduce(Op op, const Pattern& x, Captured axes) {
  const OpInfo* info = OpRegistry::Builtin().Find(op);
  const bool reduces = info && info->Has(Trait::kReduces);
  return Make(
      {.kind = Kind::kCall,
       .operands = {x},
       .op = op,
       .attributes = {{"axes", std::move(axes)}, {"keepdims", Attribute(1)}},
       .is_reduction = true,
       .error = reduces ? "" : "Reduce needs a reduction"});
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
