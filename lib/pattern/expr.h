// The tree behind a Pattern, and the normal form of its arithmetic.

#ifndef GRAPHIR_LIB_PATTERN_EXPR_H_
#define GRAPHIR_LIB_PATTERN_EXPR_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/pattern/pattern.h"

namespace graphir::pattern::internal {

// How many operands one sum or product of the graph is flattened into.
inline constexpr size_t kMaxOperands = 8;
// The largest power that counts as a repeated product.
inline constexpr int kMaxPower = 4;

// How many steps of Throughs one match has.
inline constexpr size_t kMostSteps = 64;

// Gives the engine access to a Pattern's Expr.
class Tree {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Tree(const Pattern& pattern) : expr_(pattern.expr_) {}
  static Pattern Wrap(std::shared_ptr<const Expr> expr) {
    return Pattern(std::move(expr));
  }

  const Expr& expr() const { return *expr_; }
  static const Expr& Of(const Pattern& pattern) { return *pattern.expr_; }

 private:
  std::shared_ptr<const Expr> expr_;
};

// Which operand a OneOf or an Optional takes.
struct Choice {
  const Expr* among;
  size_t index;
};

// The operand that each of some OneOfs and Optionals takes.
using Choices = std::map<const Expr*, size_t>;

struct Sum;

// Either an atom, which is any pattern that is not arithmetic, or a sum.
struct Factor {
  const Expr* atom = nullptr;
  std::shared_ptr<const Sum> sum;
  bool inverse = false;
};

// coefficient * scalar * factors. Bare Inputs, which match anything, are the
// last factors. A constant has no factors.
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
  std::variant<Attribute, Captured, Computed> value;
};

struct Expr {
  enum class Kind : uint8_t {
    kNumber,
    kTensor,
    kScalar,
    kValue,     // An Input, or with an operand a pattern under As or Where.
    kVariadic,  // With an operand, all outputs of that call.
    kOmitted,
    kCall,
    kResult,  // Output `index` of the operand, a call.
    kOneOf,
    kOptional,  // Its operands are the call and that call's first input.
    kComputed,
    kThrough,  // Of a start and a step. `link` is the step's input.
    kUsers,    // `link` is the value that they share.
    kAffine,   // Only in a Recurrence.
  };

  Kind kind;
  std::vector<Tree> operands = {};
  std::string name = {};
  Guard guard = {};
  double number = 0;
  std::optional<Tensor> tensor = {};
  size_t index = 0;

  std::optional<Computed> computed = {};
  std::string link = {};

  // A call has one of these.
  std::optional<Op> op = {};
  std::optional<Operators> among = {};
  std::shared_ptr<const Definition> definition = {};  // Of `op`, maybe.
  std::vector<AttributePattern> attributes = {};
  bool any_other_attributes = false;
  // The name for the other attributes, and for `among`'s operator.
  std::string rest = {};
  bool is_reduction = false;  // Made by Reduce.
  bool is_as_written = false;
  size_t num_outputs = 1;  // 0 for any number.
  // Of an arithmetic call: one for each choice among the alternatives in it.
  // They point into the operands.
  std::vector<Product> forms = {};

  // The first misuse within it.
  std::string error = {};

  bool is_choice() const {
    return kind == Kind::kOneOf || kind == Kind::kOptional;
  }
  bool is_call() const { return kind == Kind::kCall; }
  // Whether a match of it has any number of roots.
  bool is_many() const {
    return kind == Kind::kUsers ||
           (kind == Kind::kVariadic && !operands.empty());
  }
  bool is_scalar() const {
    return kind == Kind::kNumber || kind == Kind::kScalar;
  }
};

using Kind = Expr::Kind;

inline ElementType ElementIfAny(const Value* value) {
  return value ? value->type().element_type() : ElementType::kUnknown;
}

inline bool IsSum(Op op) { return op == ops::kAdd || op == ops::kSub; }

// Whether it is made of numbers alone, and so has no type of its own.
bool IsNumber(const Expr& expr, const Choices& choices = {});

// 0.5 or -0.5, if `node` is a Pow with that exponent.
std::optional<double> RootExponent(const Node& node);

// Checks `expr` for misuse, and normalises it.
Pattern Make(Expr expr);

// Sets `call.forms`, or `call.error` if there would be too many.
void Normalize(Expr& call);

// Visits `expr` and all that is within it.
void ForEachExpr(const Expr& expr,
                 const std::function<void(const Expr&)>& visit);

// Visits each use of a name, with what it stands for in the words of a message:
// one of these, "a value", "a list of values" or "other attributes".
inline constexpr std::string_view kScalarRole = "a scalar";
inline constexpr std::string_view kAttributeRole = "an attribute";
inline constexpr std::string_view kOperatorRole = "an operator";
// A Computed reads a name whatever it stands for.
inline constexpr std::string_view kAnyRole = "a name";
void ForEachName(const Tree& pattern,
                 const std::function<void(const std::string&,
                                          std::string_view role)>& visit);

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_EXPR_H_
