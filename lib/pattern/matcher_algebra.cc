// Matches float sums and products whatever their order and grouping.
//
// The graph is not reassociated. Where a name such as `x` ends is not known in
// advance, since `x` may itself be a product; so each way to cut the graph's
// tree is tried, and the leaves of a cut are dealt to the pattern's operands.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "lib/pattern/matcher.h"

namespace graphir::pattern::internal {
namespace {

// Neg and Reciprocal are opened without adding a leaf.
constexpr size_t kMaxOpened = kMaxOperands + 2;
// Few enough for a linear search.
constexpr size_t kMostRemembered = 32;

bool ComputesSum(const Value& value) {
  return value.producer() && IsSum(StandardOp(*value.producer()));
}

uint32_t Bit(size_t index) { return uint32_t{1} << index; }

}  // namespace

bool Matcher::MatchForm(const Product& form, Value& value, bool is_root,
                        Next next) {
  return MatchProduct(form, value, is_root, [&](Scale found) {
    return MatchCoefficient(form, found, value, next);
  });
}

// Compares the graph's coefficient with the pattern's, or binds its Scalar.
bool Matcher::MatchCoefficient(const Product& product, Scale found,
                               const Value& at, Next next) {
  if (product.scalar) {
    const Scale scalar = Scale().Times(found.Times({product.coefficient}, true),
                                       product.scalar->inverse);
    return std::isfinite(scalar.value) &&
           BindScalar(*product.scalar->atom, scalar, at, next);
  }
  const bool is_constant = product.factors.empty();
  return Expect(
      found.Equals(product.coefficient), at,
      [&] {
        return Fault{absl::StrCat(is_constant ? "the constant " : "scale ",
                                  product.coefficient),
                     absl::StrCat(found.value)};
      },
      [&] {
        return is_constant || product.coefficient != 1 ? Advance(next) : next();
      });
}

bool Matcher::MatchProduct(const Product& product, Value& value, bool is_root,
                           NextScaled next) {
  // With one plain factor, every product of the graph would have leftovers.
  const bool leftovers =
      is_root && (product.factors.size() > 1 ||
                  (product.factors.size() == 1 && product.factors[0].sum &&
                   product.coefficient != 1));
  if (is_root && product.factors.size() == 1 && product.factors[0].sum &&
      !product.factors[0].inverse &&
      MatchSum(*product.factors[0].sum, value, true, next)) {
    return true;
  }
  Cut whole(value, /*is_sum=*/false);
  whole.allows_leftovers = leftovers;
  whole.opens_first = product.scalar.has_value();
  const size_t count = product.factors.size();
  if (ForEachCut(whole, 0, leftovers ? kMaxOperands : count,
                 [&](const Cut& cut) {
                   return cut.leaves.size() >= count &&
                          MatchFactors(product, cut, 0,
                                       Bit(cut.leaves.size()) - 1, {}, next);
                 })) {
    return true;
  }
  // A lone factor has given its own reason.
  return count != 1 && Fail(value, [&] {
           return Fault{count == 0
                            ? "a constant with one element"
                            : absl::StrCat("a product of ", count, " factors"),
                        DescribeSource(value)};
         });
}

bool Matcher::MatchFactors(const Product& product, const Cut& cut, size_t index,
                           LeafSet unused, Scale scale, NextScaled next) {
  if (index == product.factors.size())
    return FoldConstants(cut, unused, scale, next);
  const Factor& factor = product.factors[index];
  // Constants come last, as they most likely belong to the coefficient.
  for (const bool constants : {false, true}) {
    const Value* tried = nullptr;
    for (size_t i = 0; i < cut.leaves.size(); ++i) {
      const Leaf& leaf = cut.leaves[i];
      if (!(unused & Bit(i)) || leaf.scalar.has_value() != constants ||
          leaf.inverse != factor.inverse ||
          std::exchange(tried, leaf.value) == leaf.value) {
        continue;
      }
      const auto rest = [&](Scale found) {
        return MatchFactors(product, cut, index + 1, unused & ~Bit(i),
                            scale.Times(found, factor.inverse), next);
      };
      if (MatchFactor(factor, leaf, *cut.whole, rest)) return true;
    }
  }
  return false;
}

bool Matcher::MatchFactor(const Factor& factor, const Leaf& leaf,
                          const Value& at, NextScaled next) {
  if (factor.sum)
    return !leaf.is_radicand && MatchSum(*factor.sum, *leaf.value, false, next);
  const Expr& atom = *factor.atom;
  const auto rest = [&] { return next({}); };
  if (!leaf.is_radicand) return Match(atom, leaf.value, at, rest);
  return atom.op == ops::kSqrt && atom.operands.size() == 1 && Advance([&] {
           return Match(atom.operands.front().expr(), leaf.value, at, rest);
         });
}

// Folds the unused constants into the coefficient. Where leftovers are allowed
// it goes on to fewer of them, so that `3 * gelu(x)` can keep its 3.
bool Matcher::FoldConstants(const Cut& cut, LeafSet unused, Scale scale,
                            NextScaled next) {
  LeafSet constants = 0;
  for (size_t i = 0; i < cut.leaves.size(); ++i) {
    if (cut.leaves[i].scalar) constants |= Bit(i) & unused;
  }
  if (!cut.allows_leftovers && constants != unused) return false;
  for (LeafSet folded = constants;; folded = (folded - 1) & constants) {
    Scale total = scale;
    for (size_t i = 0; i < cut.leaves.size(); ++i) {
      const Leaf& leaf = cut.leaves[i];
      total = total.Times(leaf.weight);
      if (leaf.scalar && folded & Bit(i)) {
        total = total.Times({leaf.scalar->number, leaf.scalar->relative_error},
                            leaf.inverse);
      }
    }
    if (CloseCut(cut, folded, unused & ~folded, [&] { return next(total); }))
      return true;
    if (folded == 0 || !cut.allows_leftovers) return false;
  }
}

bool Matcher::MatchSum(const Sum& sum, Value& value, bool is_root,
                       NextScaled next) {
  Cut whole(value, /*is_sum=*/true);
  whole.allows_leftovers = is_root;
  if (is_root)
    whole.spare_terms = kMaxOperands - std::min(kMaxOperands, sum.terms.size());
  return ForEachCut(whole, 0, sum.terms.size() + whole.spare_terms,
                    [&](const Cut& cut) {
                      return cut.leaves.size() >= sum.terms.size() &&
                             MatchTerms(sum, cut, 0, Bit(cut.leaves.size()) - 1,
                                        0, {}, next);
                    }) ||
         Fail(value, [&] {
           return Fault{absl::StrCat("a sum of ", sum.terms.size(), " terms"),
                        DescribeSource(value)};
         });
}

// `unit` is the scale of the first term, which the others are measured in.
bool Matcher::MatchTerms(const Sum& sum, const Cut& cut, size_t index,
                         LeafSet unused, LeafSet folded, Scale unit,
                         NextScaled next) {
  if (index == sum.terms.size())
    return CloseCut(cut, folded, unused, [&] { return next(unit); });
  const Product& term = sum.terms[index];
  const bool is_constant = term.factors.empty();
  const bool sets_unit = index == 0 && !term.scalar && term.coefficient != 0;
  for (size_t i = 0; i < cut.leaves.size(); ++i) {
    if (!(unused & Bit(i))) continue;
    const Leaf& leaf = cut.leaves[i];
    const auto rest = [&](Scale new_unit) {
      return MatchTerms(sum, cut, index + 1, unused & ~Bit(i),
                        folded | (is_constant ? Bit(i) : 0), new_unit, next);
    };
    const auto settle = [&](Scale found) {
      found = found.Times(leaf.weight);
      if (sets_unit) return rest(found);
      return MatchCoefficient(term, found.Times(unit, true), *cut.whole,
                              [&] { return rest(unit); });
    };
    if (!is_constant) {
      if (MatchProduct(term, *leaf.value, false, settle)) return true;
    } else if (!leaf.scalar) {
      Fail(*cut.whole, [&] {
        return Fault{"a constant with one element",
                     DescribeSource(*leaf.value)};
      });
    } else if (settle({leaf.scalar->number, leaf.scalar->relative_error})) {
      return true;
    }
  }
  return false;
}

// Records the leftovers, and checks that no constant which vanishes with the
// match was what gave the result its rank.
bool Matcher::CloseCut(const Cut& cut, LeafSet folded, LeafSet left_over,
                       Next next) {
  if (left_over != 0) {
    const size_t first = std::countr_zero(left_over);
    const Leaf& leaf = cut.leaves[first];
    if (leaf.is_radicand || (cut.is_sum && std::abs(leaf.weight.value) != 1))
      return false;
    const Op op = cut.is_sum ? (leaf.weight.value < 0 ? ops::kSub : ops::kAdd)
                             : (leaf.inverse ? ops::kDiv : ops::kMul);
    return With(leftovers_, {op, leaf.value}, [&] {
      return CloseCut(cut, folded, left_over & ~Bit(first), next);
    });
  }
  size_t constant_rank = cut.constant_rank;
  size_t kept_rank = 0;
  absl::InlinedVector<Node*, 2> fills;
  for (size_t i = 0; i < cut.leaves.size(); ++i) {
    const Leaf& leaf = cut.leaves[i];
    size_t& rank = folded & Bit(i) ? constant_rank : kept_rank;
    rank = std::max(rank, leaf.scalar ? leaf.scalar->rank
                                      : leaf.value->type().dims().size());
    Node* maker =
        leaf.scalar && folded & Bit(i) ? LocalProducer(*leaf.value) : nullptr;
    if (maker && !ViewScalar(*leaf.value)) fills.push_back(maker);
  }
  return Expect(
      constant_rank <= kept_rank, *cut.whole,
      [&] {
        return Fault{"constants that do not raise the rank",
                     absl::StrCat("one of rank ", constant_rank)};
      },
      [&] { return CoverNodes(fills, next); });
}

// Keeps or opens each leaf from `index` on. `room` is how many
// more leaves may be kept, not counting a product's constants.
bool Matcher::ForEachCut(const Cut& cut, size_t index, size_t room,
                         absl::FunctionRef<bool(const Cut&)> next) {
  if (--steps_left_ < 0) return false;
  if (index == cut.leaves.size()) return next(cut);
  const Leaf& leaf = cut.leaves[index];
  if (leaf.scalar && !cut.is_sum) return ForEachCut(cut, index + 1, room, next);
  if (room == 0) return false;
  const auto keep = [&] { return ForEachCut(cut, index + 1, room - 1, next); };
  const auto open = [&](Value& value) {
    Node* node = LocalProducer(value);
    if (!node || !ArithmeticOf(*node).view) return false;
    Cut opened = cut;
    if (!Open(opened, index, *node)) return false;
    // A residual stream is one long sum with shared parts. Leftovers from
    // within those would have each layer searched again at the next ones.
    const bool is_shared = &value != cut.whole && !value.has_one_use();
    const size_t lost = is_shared ? std::exchange(opened.spare_terms, 0) : 0;
    return room > lost && With(result_.nodes_, node, [&] {
             return ForEachCut(opened, index, room - lost, next);
           });
  };
  if (leaf.scalar || leaf.is_radicand || cut.num_opened == kMaxOpened)
    return keep();
  return cut.opens_first ? PeelCasts(*leaf.value, open) || keep()
                         : keep() || PeelCasts(*leaf.value, open);
}

const Matcher::Arithmetic& Matcher::ArithmeticOf(const Node& node) {
  const auto known = std::ranges::find(arithmetic_, &node, &Arithmetic::node);
  if (known != arithmetic_.end()) return *known;
  if (arithmetic_.size() == kMostRemembered) arithmetic_.clear();
  Arithmetic read{&node, ViewArithmetic(node)};
  if (read.view) read.lhs = ViewNumber(*read.view->lhs, node);
  if (read.view && read.view->rhs) read.rhs = ViewNumber(*read.view->rhs, node);
  return arithmetic_.emplace_back(read);
}

// Puts the operands of `node` in the place of leaf `index`, if the cut can have
// them.
bool Matcher::Open(Cut& cut, size_t index, const Node& node) {
  const auto& [opened_node, view, lhs, rhs] = ArithmeticOf(node);
  if (!view || (IsSum(view->op) && !cut.is_sum)) return false;
  const Op op = view->op;
  // Within a sum, only a scale or a sign on an inner sum can be cut.
  if (cut.is_sum && !IsSum(op) && op != ops::kNeg &&
      (cut.num_opened == 0 || (op != ops::kMul && op != ops::kDiv)))
    return false;
  const Leaf& old = cut.leaves[index];
  Leaf a{view->lhs, old.inverse, old.weight, lhs};
  // A product's sign is counted once, a sum's for each term.
  Leaf b{view->rhs, old.inverse, cut.is_sum ? old.weight : Scale(), rhs};
  size_t copies_of_b = 0;
  size_t constant_rank = cut.constant_rank;

  if (op == ops::kNeg) {
    a.weight.value = -a.weight.value;
  } else if (IsSum(op)) {
    if (op == ops::kSub) b.weight.value = -b.weight.value;
    copies_of_b = 1;
  } else if (cut.is_sum) {
    // A scaled sum within a sum gives its terms, each with that weight. A scale
    // on the whole is for the enclosing product.
    if (op == ops::kMul && a.scalar) std::swap(a, b);
    if (!b.scalar || !ComputesSum(*a.value)) return false;
    a.weight = a.weight.Times({b.scalar->number, b.scalar->relative_error},
                              op == ops::kDiv);
    constant_rank = std::max(constant_rank, b.scalar->rank);
  } else if (const std::optional<double> root = RootExponent(node)) {
    a.inverse ^= *root < 0;
    a.is_radicand = true;
  } else if (op == ops::kPow) {
    const double exponent = b.scalar ? b.scalar->number : 0;
    if (!b.scalar || exponent == 0 || exponent != std::trunc(exponent) ||
        std::abs(exponent) > kMaxPower) {
      return false;
    }
    constant_rank = std::max(constant_rank, b.scalar->rank);
    a.inverse ^= exponent < 0;
    b = {a.value, a.inverse, Scale(), a.scalar};
    copies_of_b = static_cast<size_t>(std::abs(exponent)) - 1;
  } else if (op == ops::kReciprocal) {
    a.inverse = !a.inverse;
  } else {
    b.inverse ^= op == ops::kDiv;
    copies_of_b = 1;
  }

  if (cut.leaves.size() + copies_of_b > kMaxOperands) return false;
  ++cut.num_opened;
  cut.constant_rank = constant_rank;
  cut.leaves[index] = a;
  cut.leaves.insert(cut.leaves.begin() + index + 1, copies_of_b, b);
  return true;
}

}  // namespace graphir::pattern::internal
