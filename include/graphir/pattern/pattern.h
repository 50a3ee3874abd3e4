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

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ir/attribute.h"
#include "graphir/ir/op.h"
#include "graphir/ir/value.h"
#include "graphir/ops/registry.h"
#include "graphir/pattern/computed.h"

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

// A set of operators: those listed, and those with one of the traits. With
// neither it is any operator.
struct Operators {
  // If not empty, it is bound to the operator and its attributes, so that a
  // replacement writes the same.
  std::string name = {};
  std::vector<Op> ops = {};
  std::vector<Trait> traits = {};
};

// The trait that rule files and Python mean by "elementwise", "layout",
// "reshapes" or "reduction".
std::optional<Trait> KindOfOperators(std::string_view word);

// An immutable, shared tree; copies are cheap and safe to use from several
// threads. Misuse, such as With on an Input, is reported by Rule::Validate.
//
// A Pattern that a rule uses twice means the same both times: a OneOf takes the
// same alternative, and in the replacement a Call is the node that it matched.
class Pattern {
 public:
  // A constant that holds only this number, and does not add to the result's
  // shape. docs/patterns.md says how near it must be. In a replacement it has
  // the element type of its fellow operands.
  Pattern(double number);  // NOLINT(google-explicit-constructor)
  // A constant with exactly this type and these bits, such as a list of axes.
  Pattern(Tensor data);  // NOLINT(google-explicit-constructor)
  // For a replacement: a number as above, a list of integers as i64, or values
  // of the match. What is absent leaves the input out.
  template <std::same_as<Computed> T>
  Pattern(const T& computed)  // NOLINT(google-explicit-constructor)
      : Pattern(Computing(computed)) {}

  // These two mark a value, so sums and products are not regrouped across it.
  Pattern As(std::string name) const;
  Pattern Where(Guard guard) const;

  // The rest are for a Call. An attribute that a node leaves out counts as its
  // default; one that the pattern leaves out must have its default.
  Pattern With(std::string attribute, Attribute value) const;
  Pattern With(std::string attribute, Captured value) const;
  // For a replacement. What is absent leaves the attribute out.
  template <std::same_as<Computed> T>
  Pattern With(std::string attribute, const T& value) const {
    return WithComputed(std::move(attribute), value);
  }
  Pattern WithAnyOtherAttributes() const;
  // A match binds all attributes that it does not name. A replacement gets
  // those, and then the ones that it names.
  Pattern WithOtherAttributes(Captured others) const;
  // Arithmetic then matches one node, and no other grouping.
  Pattern AsWritten() const;
  // The outputs of one node that has exactly `count`.
  std::vector<Pattern> Results(size_t count) const;
  // All outputs of one node, as a Variadic. As a whole pattern, it replaces
  // them all; see Users.
  Pattern AllResults(std::string name) const;

 private:
  friend class internal::Tree;
  explicit Pattern(std::shared_ptr<const internal::Expr> expr)
      : expr_(std::move(expr)) {}
  static Pattern Computing(const Computed& computed);
  Pattern WithComputed(std::string attribute, const Computed& value) const;

  std::shared_ptr<const internal::Expr> expr_;
};

// An operator of your own, which `formula` computes from the Inputs in
// `parameters`. ApplyRules gives an ONNX model that uses it a function of that
// name, from which its types and results follow.
struct Definition {
  Op op;
  std::vector<Pattern> parameters;
  Pattern formula;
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
// OneOf({input, Omitted()}). A replacement leaves out a name that is unbound.
Pattern OrOmitted(const Pattern& input);

// The only output of a node.
Pattern Call(Op op, const std::vector<Pattern>& inputs);
// It matches with any attributes, at any opset, and as it is written.
Pattern Call(Operators operators, const std::vector<Pattern>& inputs);
Pattern Call(const Definition& definition, const std::vector<Pattern>& inputs);
// A Call of a reduction such as ReduceMean, however the graph spells it. `axes`
// is bound to a list that counts from the end, in ascending order. The axes are
// kept, unless it is given `.With("keepdims", 0)`.
Pattern Reduce(Op op, const Pattern& x, Captured axes);
Pattern Reduce(Operators operators, const Pattern& x, Captured axes);
// The first alternative that lets the whole rule match.
Pattern OneOf(const std::vector<Pattern>& alternatives);
// A Call, or else just its first input: `Optional(y + bias)`. The longer match
// wins. A replacement builds the Call if the names in its other inputs are
// bound.
Pattern Optional(const Pattern& call);

// `start`, after any number of steps. In `step`, the Input `link` stands for
// the result of the step before. Names that come only in steps are bound anew
// in each; see MatchResult::steps. The longest chain wins, a match has at most
// 64 steps, and a whole pattern needs one. A replacement takes the matched
// steps again, from its own `start`.
Pattern Through(const Pattern& start, const Pattern& link, const Pattern& step);
// Each step is one of these, on its first input. They need a name.
Pattern Through(const Pattern& start, const Operators& operators);
// A whole pattern: every value that matches `each` with one and the same
// `shared`, among the 512 nearest uses. Its other names are bound anew for
// each, and so are lists in the replacement. That must be a list too, or a
// Call, which gets as many outputs.
Pattern Users(const Pattern& shared, const Pattern& each);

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
