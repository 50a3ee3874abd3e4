#include "graphir/ir/dim.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "lib/support/quote.h"

namespace graphir {
namespace internal {

// A polynomial, or one of the atoms that polynomials are over.
struct DimFormula {
  enum class Kind : uint8_t { kSymbol, kSum, kFloorDiv, kMin, kBroadcast };
  struct Term {
    int64_t coefficient;
    std::vector<Dim> atoms;  // Sorted, and repeated for a power.
  };

  static const DimFormula* Of(Dim dim) { return dim.formula_; }
  static Dim Intern(DimFormula&& formula);

  Kind kind;
  std::string text;  // Unambiguous, so it serves as identity and as order.
  bool has_anonymous = false;
  bool never_negative = true;
  std::string name = {};
  std::vector<Term> terms = {};
  std::vector<Dim> operands = {};
};

Dim DimFormula::Intern(DimFormula&& formula) {
  // This bounds the work on each formula, and the depth of recursion.
  constexpr size_t kLongestText = 400;
  static std::mutex mutex;
  static absl::NoDestructor<std::unordered_map<std::string, DimFormula>> table;
  Dim dim;
  if (formula.kind != Kind::kSymbol && formula.text.size() > kLongestText)
    return dim;
  std::string key = formula.text;
  const std::scoped_lock lock(mutex);
  dim.formula_ =
      &table->try_emplace(std::move(key), std::move(formula)).first->second;
  return dim;
}

}  // namespace internal

namespace {

using Formula = internal::DimFormula;
using Kind = Formula::Kind;
using Term = Formula::Term;
using Terms = std::vector<Term>;

bool Is(Dim dim, Kind kind) {
  return dim.is_symbolic() && Formula::Of(dim)->kind == kind;
}

std::string TextOf(Dim dim) {
  return dim.is_symbolic() ? Formula::Of(dim)->text : absl::StrCat(dim.size());
}

bool HasAnonymous(Dim dim) {
  return dim.is_symbolic() && Formula::Of(dim)->has_anonymous;
}

bool Precedes(Dim a, Dim b) {
  if (!a.is_symbolic() || !b.is_symbolic()) return a.size() < b.size();
  return Formula::Of(a)->text < Formula::Of(b)->text;
}

Terms TermsOf(Dim dim) {
  if (Is(dim, Kind::kSum)) return Formula::Of(dim)->terms;
  if (dim.is_symbolic()) return {{1, {dim}}};
  return {{dim.size(), {}}};
}

std::string TextOf(const Term& term) {
  std::string text;
  if (term.coefficient != 1 || term.atoms.empty())
    text = absl::StrCat(term.coefficient);
  for (const Dim atom : term.atoms)
    absl::StrAppend(&text, text.empty() ? "" : " * ", TextOf(atom));
  return text;
}

Dim SumOf(Terms terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    if (a.atoms.size() != b.atoms.size())
      return a.atoms.size() > b.atoms.size();
    return std::ranges::lexicographical_compare(a.atoms, b.atoms, Precedes);
  });
  Formula sum{Kind::kSum};
  for (Term& term : terms) {
    if (sum.terms.empty() || sum.terms.back().atoms != term.atoms) {
      sum.terms.push_back(std::move(term));
    } else if (int64_t& total = sum.terms.back().coefficient;
               __builtin_add_overflow(total, term.coefficient, &total)) {
      return {};
    }
  }
  std::erase_if(sum.terms, [](const Term& t) { return t.coefficient == 0; });
  if (sum.terms.empty()) return 0;
  if (const auto& [coefficient, atoms] = sum.terms[0]; sum.terms.size() == 1) {
    if (atoms.empty()) return coefficient;
    if (coefficient == 1 && atoms.size() == 1) return atoms[0];
  }
  for (const Term& term : sum.terms) {
    absl::StrAppend(&sum.text, sum.text.empty() ? "" : " + ", TextOf(term));
    sum.has_anonymous |= std::ranges::any_of(term.atoms, HasAnonymous);
    sum.never_negative &= term.coefficient > 0;
  }
  return Formula::Intern(std::move(sum));
}

// Unknown if an operand may be negative. So no atom is negative, and neither is
// a sum of atoms whose coefficients are all positive.
Dim Atom(Kind kind, std::string_view name, std::vector<Dim> operands) {
  if (!std::ranges::all_of(operands, &Dim::is_never_negative)) return {};
  std::string text;
  for (const Dim operand : operands)
    absl::StrAppend(&text, text.empty() ? "" : ", ", TextOf(operand));
  const bool has_anonymous = std::ranges::any_of(operands, HasAnonymous);
  return Formula::Intern({.kind = kind,
                          .text = absl::StrCat(name, "(", text, ")"),
                          .has_anonymous = has_anonymous,
                          .operands = std::move(operands)});
}

// Applies an associative, commutative and idempotent operation. It drops each
// operand that another `absorbs`: min(n, n + 1) is n.
Dim Combine(Kind kind, std::string_view name, Dim a, Dim b,
            bool (*absorbs)(Dim, Dim)) {
  std::vector<Dim> kept;
  for (const Dim& side : {a, b}) {
    for (const Dim operand : Is(side, kind)
                                 ? std::span(Formula::Of(side)->operands)
                                 : std::span(&side, 1)) {
      if (std::ranges::any_of(kept, [&](Dim k) { return absorbs(k, operand); }))
        continue;
      std::erase_if(kept, [&](Dim k) { return absorbs(operand, k); });
      kept.push_back(operand);
    }
  }
  if (kept.size() == 1) return kept[0];
  std::ranges::sort(kept, Precedes);
  return Atom(kind, name, std::move(kept));
}

std::optional<Dim> DivideExactly(Dim whole, const Term& divisor) {
  Terms terms = TermsOf(whole);
  for (Term& term : terms) {
    if (term.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(term.atoms, divisor.atoms, Precedes))
      return std::nullopt;
    term.coefficient /= divisor.coefficient;
    std::vector<Dim> rest;
    std::ranges::set_difference(term.atoms, divisor.atoms,
                                std::back_inserter(rest), Precedes);
    term.atoms = std::move(rest);
  }
  return SumOf(std::move(terms));
}

// Whether broadcasting `size` with `other` gives `size`. That holds for n and
// min(n, 512), the length of a slice of a table: the minimum is 1 only if n is,
// so the two can be broadcast only if they are equal.
bool DecidesBroadcast(Dim size, Dim other) {
  if (size == other) return true;
  if (!Is(other, Kind::kMin)) return false;
  const std::vector<Dim>& bounds = Formula::Of(other)->operands;
  return bounds.size() == 2 && bounds[0] == size && bounds[1].size() > 0;
}

}  // namespace

Dim Dim::Symbol(std::string_view name) {
  if (name.empty()) return {};
  return Formula::Intern({.kind = Kind::kSymbol,
                          .text = QuoteUnlessWord(name),
                          .name = std::string(name)});
}

Dim internal::AnonymousDim(uint32_t value_id, size_t axis) {
  return Formula::Intern({.kind = Kind::kSymbol,
                          .text = absl::StrCat("?", value_id, ":", axis),
                          .has_anonymous = true});
}

bool Dim::is_never_negative() const {
  return formula_ ? formula_->never_negative : is_static();
}

std::string_view Dim::symbol() const {
  return formula_ ? formula_->name : std::string_view();
}

Dim Dim::Substitute(const std::function<Dim(Dim)>& value_of) const {
  if (!formula_) return *this;
  if (formula_->kind == Kind::kSymbol) return value_of(*this);
  if (formula_->kind == Kind::kSum) {
    Dim sum = 0;
    for (const Term& term : formula_->terms) {
      Dim product = term.coefficient;
      for (const Dim atom : term.atoms)
        product = product * atom.Substitute(value_of);
      sum = sum + product;
    }
    return sum;
  }
  Dim (*const apply)(Dim, Dim) = formula_->kind == Kind::kFloorDiv ? FloorDiv
                                 : formula_->kind == Kind::kMin    ? Min
                                                                   : Broadcast;
  Dim result = formula_->operands[0].Substitute(value_of);
  for (const Dim operand : std::span(formula_->operands).subspan(1))
    result = apply(result, operand.Substitute(value_of));
  return result;
}

std::string Dim::ToString() const {
  return is_known() && !HasAnonymous(*this) ? TextOf(*this) : "?";
}

Dim operator+(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known()) return {};
  if (int64_t sum = 0; a.has_size() && b.has_size())
    return __builtin_add_overflow(a.size(), b.size(), &sum) ? Dim() : sum;
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Terms terms = TermsOf(a);
  std::ranges::move(TermsOf(b), std::back_inserter(terms));
  return SumOf(std::move(terms));
}

Dim operator-(Dim a, Dim b) { return a + b * -1; }

Dim operator*(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known()) return {};
  if (int64_t both = 0; a.has_size() && b.has_size())
    return __builtin_mul_overflow(a.size(), b.size(), &both) ? Dim() : both;
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Terms terms;
  for (const Term& x : TermsOf(a)) {
    for (const Term& y : TermsOf(b)) {
      Term& term = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient,
                                 &term.coefficient))
        return {};
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(term.atoms),
                         Precedes);
    }
  }
  return SumOf(std::move(terms));
}

Dim FloorDiv(Dim a, Dim b) {
  if (!a.is_known() || !b.is_never_negative() || b == 0) return {};
  if (a.is_static() && b.is_static()) return a.size() / b.size();
  // A divisor of several terms divides as a whole, or not at all.
  const Terms divisor = TermsOf(b);
  const Term first = TermsOf(a)[0];
  const std::optional<Dim> exact =
      DivideExactly(divisor.size() == 1 ? a : SumOf({first}), divisor[0]);
  if (exact && *exact * b == a) return *exact;
  return Atom(Kind::kFloorDiv, "floordiv", {a, b});
}

Dim Min(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known()) return {};
  if (a.has_size() && b.has_size()) return std::min(a.size(), b.size());
  return Combine(Kind::kMin, "min", a, b,
                 [](Dim x, Dim y) { return (y - x).is_never_negative(); });
}

Dim Broadcast(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_static() != b.is_static()) return a.is_static() ? a : b;
  if (!a.is_symbolic() || !b.is_symbolic()) return {};
  return Combine(Kind::kBroadcast, "broadcast", a, b, DecidesBroadcast);
}

}  // namespace graphir
