// Formulas that describe a piece of a graph, to find it or to build it.
//
//   using namespace graphir::pattern;
//   const Pattern x = Input("x", IsFloat());
//   const Pattern gelu = 0.5 * x * (1 + Erf(x / std::numbers::sqrt2));
//
// On floats, sums and products match in any order and grouping; on other types
// only in either order. docs/patterns.md has the whole contract.

#ifndef GRAPHIR_PATTERN_PATTERN_H_
#define GRAPHIR_PATTERN_PATTERN_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ir/attribute.h"
#include "graphir/ir/op.h"
#include "graphir/ir/value.h"

#pragma GCC visibility push(default)
namespace graphir::pattern {

namespace internal {
struct Expr;
class Tree;
}  // namespace internal

// A condition on a value.
struct Guard {
  // For explanations: "expected <description>, found i32[4]".
  std::string description = {};
  // If empty, every value passes. It only reads, maybe on several threads.
  std::function<bool(const Value&)> accepts = {};
};

Guard IsFloat();
Guard IsOneOf(std::vector<ElementType> types);
Guard HasRank(size_t rank);
Guard IsConstant();
Guard HasOneUse();
Guard operator&&(Guard a, Guard b);

// Stands for an attribute's value: a match binds the name, a replacement reads
// it. A replacement may also read a Scalar's name, as a float.
struct Captured {
  std::string name;
};

// An immutable, shared tree; copies are cheap and safe to use from several
// threads. Misuse, such as With on an Input, is reported by Rule::Validate.
//
// A Pattern that a rule uses twice means the same both times: a OneOf takes the
// same alternative, and in the replacement a Call is the node that it matched.
class Pattern {
 public:
  // A constant with one element, which must not raise the result's rank. 0 and
  // powers of two (0.5, 1, 2) match exactly. Other numbers match within one
  // unit in the last place for each constant of the graph that was folded, and
  // at least 1e-4 relative unless whole or the reciprocal of a whole number. In
  // a replacement it has the element type of its fellow operands.
  Pattern(double number);  // NOLINT(google-explicit-constructor)
  // A constant with exactly this type and these bits, such as a list of axes.
  Pattern(Tensor data);  // NOLINT(google-explicit-constructor)

  // These two mark a value, so sums and products are not regrouped across it.
  Pattern As(std::string name) const;
  Pattern Where(Guard guard) const;

  // The rest are for a Call. An attribute that a node leaves out counts as its
  // default; one that the pattern leaves out must have its default.
  Pattern With(std::string attribute, Attribute value) const;
  Pattern With(std::string attribute, Captured value) const;
  Pattern WithAnyOtherAttributes() const;
  // The outputs of one node that has exactly `count`.
  std::vector<Pattern> Results(size_t count) const;

 private:
  friend class internal::Tree;
  explicit Pattern(std::shared_ptr<const internal::Expr> expr)
      : expr_(std::move(expr)) {}

  std::shared_ptr<const internal::Expr> expr_;
};

// Any value. Wherever a name comes again it must be the same value.
Pattern Input(std::string name, Guard guard = {});
// Any constant with one element. In a product it takes the whole coefficient,
// so `Scalar("a") * x` matches `x / 4` with 0.25, and a bare `x` with 1.
Pattern Scalar(std::string name);
// Any number of a Call's inputs, each of which passes `guard`. A Call can match
// one, and build from several.
Pattern Variadic(std::string name, Guard guard = {});
// An optional input of a Call that is left out. Trailing ones need no mention.
Pattern Omitted();

// The only output of a node.
Pattern Call(Op op, const std::vector<Pattern>& inputs);
// A Call of a reduction such as ReduceMean, however the graph spells it. `axes`
// is bound to a list that counts from the end, in ascending order. The axes are
// kept, unless it is given `.With("keepdims", 0)`.
Pattern Reduce(Op op, const Pattern& x, Captured axes);
// The first alternative that lets the whole rule match.
Pattern OneOf(const std::vector<Pattern>& alternatives);
// A Call, or else just its first input: `Optional(y + bias)`. The longer match
// wins. A replacement builds the Call if the names in its other inputs are
// bound.
Pattern Optional(const Pattern& call);

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a);

// Shorthands for Call.
Pattern Pow(const Pattern& base, const Pattern& exponent);
Pattern Sqrt(const Pattern& x);
Pattern Erf(const Pattern& x);
Pattern Tanh(const Pattern& x);
Pattern Sigmoid(const Pattern& x);
Pattern Gelu(const Pattern& x);
Pattern Swish(const Pattern& x);

}  // namespace graphir::pattern
#pragma GCC visibility pop

#endif  // GRAPHIR_PATTERN_PATTERN_H_
