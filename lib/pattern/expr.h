// The tree behind a Pattern, and the normal form of its arithmetic.

#ifndef GRAPHIR_LIB_PATTERN_EXPR_H_
#define GRAPHIR_LIB_PATTERN_EXPR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graphir/pattern/pattern.h"

namespace graphir::pattern::internal {

// How many operands one sum or product of the graph is flattened into.
inline constexpr size_t kMaxOperands = 8;
// The largest power that counts as a repeated product.
inline constexpr int kMaxPower = 4;

// A Pattern, seen from inside.
class Tree {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Tree(const Pattern& pattern) : expr_(pattern.expr_) {}
  static Pattern Wrap(std::shared_ptr<const Expr> expr) {
    return Pattern(std::move(expr));
  }

  const Expr& expr() const { return *expr_; }

 private:
  std::shared_ptr<const Expr> expr_;
};

// Which operand a OneOf or an Optional takes.
struct Choice {
  const Expr* among;
  size_t index;
};

struct Sum;

// Either an atom, which is any pattern that is not arithmetic, or a sum.
struct Factor {
  const Expr* atom = nullptr;
  std::shared_ptr<const Sum> sum;
  bool inverse = false;
};

// coefficient * scalar * factors, with the most telling factors first. A
// constant has no factors.
struct Product {
  double coefficient = 1;
  std::optional<Factor> scalar;
  std::vector<Factor> factors;
  std::vector<Choice> choices;  // That led to this form, within its sums too.
};

// The other terms are measured against the first, whose coefficient is 1: a
// common scalar has moved to the enclosing product.
struct Sum {
  std::vector<Product> terms;
};

struct AttributePattern {
  std::string name;
  std::variant<Attribute, Captured> value;
};

struct Expr {
  enum class Kind : uint8_t {
    kNumber,
    kTensor,
    kScalar,
    kValue,  // An Input, or with an operand a pattern under As or Where.
    kVariadic,
    kOmitted,
    kCall,
    kResult,  // Output `index` of the operand, a call.
    kOneOf,
    kOptional,  // Its operands are the call and that call's first input.
  };

  Kind kind;
  std::vector<Tree> operands = {};
  std::string name = {};
  Guard guard = {};
  double number = 0;
  std::optional<Tensor> tensor = {};
  size_t index = 0;

  std::optional<Op> op = {};
  std::vector<AttributePattern> attributes = {};
  bool any_other_attributes = false;
  bool is_reduction = false;  // Made by Reduce.
  size_t num_outputs = 1;
  // Of an arithmetic call: one for each choice among the alternatives in it.
  // They point into the operands.
  std::vector<Product> forms = {};

  // The first misuse within it.
  std::string error = {};
};

inline ElementType ElementOf(const Value* value) {
  return value ? value->type().element_type() : ElementType::kUnknown;
}

// Whether sums and products are made of `op`.
bool IsArithmetic(Op op);

// 0.5 or -0.5, if `node` is a Pow with that exponent.
std::optional<double> RootExponent(const Node& node);

// Sets `call.forms`, or `call.error` if there would be too many.
void Normalize(Expr& call);

// Visits `expr` and all that is within it.
void ForEachExpr(const Expr& expr,
                 const std::function<void(const Expr&)>& visit);

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_EXPR_H_
