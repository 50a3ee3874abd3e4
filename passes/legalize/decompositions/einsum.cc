// Einsum, as products of matrices from left to right.

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

// A letter, or -n for the n-th last of the axes that an ellipsis stands for.
using Labels = Ints;

struct Term {
  Value* tensor;
  Labels labels;
};

bool Has(const Labels& labels, int64_t label) {
  return std::ranges::count(labels, label) > 0;
}

Labels AllOf(const std::vector<Labels>& groups) {
  Labels all;
  for (const Labels& group : groups)
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

Labels Parse(std::string_view text, size_t rank) {
  const size_t dots = text.find("...");
  Labels labels;
  for (const char letter : text) {
    if (absl::ascii_isalpha(letter)) labels.push_back(letter);
  }
  RequireWellFormed(dots == std::string_view::npos
                        ? labels.size() == rank
                        : labels.size() <= rank && dots <= labels.size());
  const Labels unnamed =
      Iota(std::ssize(labels) - static_cast<int64_t>(rank), 0);
  if (!unnamed.empty()) {
    labels.insert(labels.begin() + static_cast<ptrdiff_t>(dots),
                  unnamed.begin(), unnamed.end());
  }
  return labels;
}

// The result of an equation without "->": the ellipsis, then the letters that
// occur once, in alphabetical order.
Labels ImpliedResult(const std::vector<Term>& terms) {
  std::map<int64_t, int> counts;
  for (const Term& term : terms) {
    for (const int64_t label : term.labels) ++counts[label];
  }
  Labels labels;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) labels.push_back(label);
  }
  return labels;
}

class Contraction {
 public:
  explicit Contraction(Decomposer& s) : s_(s) {}

  // Without its axes of size 1, a term needs no broadcasting.
  Term Squeezed(const Term& term) {
    const Sizes sizes = s_.ShapeOf(term.tensor);
    Labels kept;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis].Is(1)) continue;
      const int64_t label = term.labels[axis];
      Require(!Has(kept, label), "needs a diagonal");
      // A size that is 1 only in some runs would have to broadcast.
      const Dim dim = term.tensor->type().dims()[axis];
      Require(dims_.emplace(label, dim).first->second == dim,
              "needs the same size wherever a label comes");
      sizes_.emplace(label, sizes[axis]);
      kept.push_back(label);
    }
    return Unfolded(term.tensor, kept);
  }

  Term Summed(const Term& term, const Labels& needed) {
    Ints axes;
    Labels kept;
    for (int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
      if (Has(needed, term.labels[axis])) {
        kept.push_back(term.labels[axis]);
      } else {
        axes.push_back(axis);
      }
    }
    return Unfolded(s_.Reduce("ReduceSum", term.tensor, axes), kept);
  }

  Term Product(Term a, Term b, const Labels& needed) {
    a = Summed(a, AllOf({needed, b.labels}));
    b = Summed(b, AllOf({needed, a.labels}));
    Labels batch;
    Labels rows;
    Labels inner;
    Labels columns;
    for (const int64_t label : a.labels) {
      (!Has(b.labels, label) ? rows
       : Has(needed, label)  ? batch
                             : inner)
          .push_back(label);
    }
    for (const int64_t label : b.labels) {
      if (!Has(a.labels, label)) columns.push_back(label);
    }
    Value* left = Folded(a, {batch, rows, inner});
    Value* right = batch.empty() ? Folded(b, {inner, columns})
                                 : Folded(b, {batch, inner, columns});
    return Unfolded(s_.Call(inner.empty() ? "Mul" : "MatMul", {left, right}),
                    AllOf({batch, rows, columns}));
  }

  // Gives `term` one axis for each group. Labels that it lacks are skipped.
  Value* Folded(const Term& term, const std::vector<Labels>& groups) {
    Ints order;
    Sizes sizes;
    for (const Labels& group : groups) {
      sizes.push_back(1);
      for (const int64_t label : group) {
        if (!Has(term.labels, label)) continue;
        order.push_back(std::ranges::find(term.labels, label) -
                        term.labels.begin());
        sizes.back() = sizes.back() * sizes_.at(label);
      }
    }
    RequireWellFormed(order.size() == term.labels.size());
    return Reshaped(s_, s_.Transpose(term.tensor, order), sizes);
  }

 private:
  Term Unfolded(Value* tensor, const Labels& labels) {
    Sizes sizes;
    for (const int64_t label : labels) sizes.push_back(sizes_.at(label));
    return {Reshaped(s_, tensor, sizes), labels};
  }

  Decomposer& s_;
  std::map<int64_t, Dim> dims_;
  std::map<int64_t, Size> sizes_;
};

Values Einsum(Decomposer& s) {
  constexpr size_t kMostOperands = 64;
  Require(s.node().inputs().size() <= kMostOperands,
          "needs at most 64 operands");
  std::string equation = s.String("equation", "");
  std::erase(equation, ' ');
  const std::vector<std::string_view> sides = absl::StrSplit(equation, "->");
  std::vector<Term> terms;
  for (const std::string_view text : absl::StrSplit(sides.front(), ',')) {
    Value* tensor = s.input(terms.size());
    terms.push_back({tensor, Parse(text, RankOf(tensor))});
  }
  RequireWellFormed(terms.size() == s.node().inputs().size() &&
                    s.node().output(0));
  const Labels wanted = sides.size() > 1
                            ? Parse(sides[1], RankOf(s.node().output(0)))
                            : ImpliedResult(terms);

  Contraction contraction(s);
  Term result = contraction.Squeezed(terms.front());
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = wanted;
    for (size_t later = i + 1; later < terms.size(); ++later)
      needed = AllOf({needed, terms[later].labels});
    result =
        contraction.Product(result, contraction.Squeezed(terms[i]), needed);
  }
  result = contraction.Summed(result, wanted);
  std::vector<Labels> axes;
  for (const int64_t label : wanted) axes.push_back({label});
  return {contraction.Folded(result, axes)};
}

}  // namespace

Table EinsumRows() { return {{Op("Einsum"), Einsum}}; }

}  // namespace graphir::legalize
