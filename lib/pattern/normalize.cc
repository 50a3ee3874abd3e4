// Flattens a pattern's arithmetic into sums and products without grouping.

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/arithmetic.h"
#include "lib/pattern/expr.h"

namespace graphir::pattern::internal {
namespace {

using Forms = std::vector<Product>;

constexpr size_t kMaxForms = 256;

// A bare Input matches anything, so it is best matched last, when it is bound.
bool IsSelective(const Factor& factor) {
  return !factor.atom || !factor.atom->operands.empty() ||
         factor.atom->is_call();
}

Forms FormsOf(const Expr& expr) {
  if (!expr.forms.empty()) return expr.forms;
  if (expr.kind == Kind::kNumber) return {{.coefficient = expr.number}};
  if (expr.kind == Kind::kScalar) return {{.scalar = Factor{&expr}}};
  if (!expr.is_choice()) return {{.factors = {{&expr}}}};
  Forms forms;
  for (size_t i = 0; i < expr.operands.size(); ++i) {
    for (Product& form : FormsOf(expr.operands[i].expr())) {
      form.choices.push_back({&expr, i});
      forms.push_back(std::move(form));
    }
  }
  return forms;
}

Product Times(Product a, const Product& b) {
  a.coefficient *= b.coefficient;
  a.factors.insert(a.factors.end(), b.factors.begin(), b.factors.end());
  // Only one Scalar can take the coefficient; another needs a constant of its
  // own.
  if (a.scalar && b.scalar) a.factors.push_back(*b.scalar);
  if (!a.scalar) a.scalar = b.scalar;
  std::ranges::stable_partition(a.factors, IsSelective);
  return a;
}

Product Inverse(Product a) {
  a.coefficient = 1 / a.coefficient;
  for (Factor& factor : a.factors) factor.inverse = !factor.inverse;
  if (a.scalar) a.scalar->inverse = !a.scalar->inverse;
  return a;
}

Product Negated(Product a) {
  a.coefficient = -a.coefficient;
  return a;
}

Product Power(const Product& base, int exponent) {
  Product result = base;
  for (int i = 1; i < std::abs(exponent); ++i)
    result = Times(std::move(result), base);
  return exponent < 0 ? Inverse(std::move(result)) : result;
}

void AppendTerms(const Product& product, std::vector<Product>& terms) {
  if (product.scalar || product.factors.size() != 1 ||
      !product.factors[0].sum || product.factors[0].inverse) {
    terms.push_back(product);
    return;
  }
  for (const Product& term : product.factors[0].sum->terms) {
    terms.push_back(term);
    terms.back().coefficient *= product.coefficient;
  }
}

Product Plus(const Product& a, const Product& b) {
  Sum sum;
  AppendTerms(a, sum.terms);
  AppendTerms(b, sum.terms);
  std::ranges::stable_sort(sum.terms, {}, [](const Product& term) {
    if (term.scalar || term.coefficient == 0) return 3;  // No use as a measure.
    if (term.factors.empty()) return 2;
    return IsSelective(term.factors.front()) ? 0 : 1;
  });
  const double first = sum.terms.front().coefficient;
  const double common = first == 0 ? 1 : first;
  for (Product& term : sum.terms) term.coefficient /= common;
  return {.coefficient = common,
          .factors = {{.sum = std::make_shared<Sum>(std::move(sum))}}};
}

std::optional<Product> Combine(Op op, const Product& a, const Product& b) {
  if (op == ops::kAdd) return Plus(a, b);
  if (op == ops::kSub) return Plus(a, Negated(b));
  if (op == ops::kMul) return Times(a, b);
  if (op == ops::kDiv) return Times(a, Inverse(b));
  const double exponent = b.coefficient;
  if (b.scalar || !b.factors.empty() || exponent != std::trunc(exponent) ||
      exponent == 0 || std::abs(exponent) > kMaxPower) {
    return std::nullopt;
  }
  return Power(a, static_cast<int>(exponent));
}

}  // namespace

std::optional<double> RootExponent(const Node& node) {
  if (node.op() != ops::kPow || !ViewArithmetic(node)) return std::nullopt;
  const std::optional<ScalarView> exponent = ViewScalar(*node.input(1));
  if (!exponent || std::abs(exponent->number) != 0.5 ||
      exponent->rank > node.input(0)->type().dims().size())
    return std::nullopt;
  return exponent->number;
}

void Normalize(Expr& call) {
  call.forms.clear();
  if (!call.op || call.is_as_written) return;
  const Op op = *call.op;
  const size_t arity = ArithmeticArity(op);
  const auto is_value = [](const Tree& operand) {
    return operand.expr().kind != Kind::kVariadic &&
           operand.expr().kind != Kind::kOmitted;
  };
  if (arity == 0 || call.operands.size() != arity || call.num_outputs != 1 ||
      !call.attributes.empty() || !call.rest.empty() ||
      !std::ranges::all_of(call.operands, is_value)) {
    return;
  }
  Forms forms;
  for (const Product& a : FormsOf(call.operands.front().expr())) {
    if (arity == 1) {
      forms.push_back(op == ops::kNeg ? Negated(a) : Inverse(a));
      continue;
    }
    for (const Product& b : FormsOf(call.operands.back().expr())) {
      std::optional<Product> form = Combine(op, a, b);
      if (!form) return;
      form->choices = a.choices;
      form->choices.insert(form->choices.end(), b.choices.begin(),
                           b.choices.end());
      forms.push_back(*std::move(form));
    }
  }
  if (forms.size() > kMaxForms) {
    call.error =
        absl::StrCat("one formula has over ", kMaxForms, " alternatives");
  } else {
    call.forms = std::move(forms);
  }
}

}  // namespace graphir::pattern::internal
