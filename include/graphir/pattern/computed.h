// What a rule works out from a match, ahead of a run: conditions, and the
// attributes and constants of a replacement.
//
//   Rule("transposes")
//       .Match(Transposed(Transposed(x, p), q))
//       .Where(fn::rank(x) <= 4)
//       .Replace(Call(ops::kTranspose, {x}).With("perm", fn::gather(p, q)));
//
// docs/patterns.md lists the functions. Rule files and Python have the same.

#ifndef GRAPHIR_PATTERN_COMPUTED_H_
#define GRAPHIR_PATTERN_COMPUTED_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ir/attribute.h"

#pragma GCC visibility push(default)
namespace graphir::pattern {

class Pattern;
namespace internal {
struct Term;
}

// Stands for an attribute's value: a match binds the name, a replacement reads
// it. A replacement may also read a Scalar's name, as a float.
struct Captured {
  std::string name;
};

// An immutable, shared tree; copies are cheap. It gives a number, a string, a
// bool, a value or a list. Sizes may be symbols. What cannot be worked out is
// unknown, and neither an unknown condition nor its negation holds. Misuse is
// reported by Rule::Validate.
class Computed {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Computed(std::integral auto number) : Computed(Literal(Attribute(number))) {}
  Computed(std::floating_point auto number) : Computed(Real(number)) {}
  Computed(const char* text) : Computed(Literal(text)) {}
  Computed(ElementType type);
  // What an Input, a Scalar, a Variadic or an As has bound. Where numbers are
  // wanted, a value gives its own if they are known and at most 1,024.
  Computed(const Pattern& named);
  Computed(const Captured& attribute);
  // NOLINTEND(google-explicit-constructor)

  static Computed Literal(const Attribute& attribute);
  // `function` is a name in `fn`, or a sign such as "+", "<=" or "and".
  static Computed Call(std::string_view function,
                       std::vector<Computed> arguments);

  // As a rule file spells it.
  std::string ToString() const;

 private:
  friend struct internal::Term;
  explicit Computed(std::shared_ptr<const internal::Term> term)
      : term_(std::move(term)) {}
  static Computed Real(double number);

  std::shared_ptr<const internal::Term> term_;
};

// Arithmetic takes lists too, item by item. Integers that do not divide give a
// fraction.
Computed operator+(const Computed& a, const Computed& b);
Computed operator-(const Computed& a, const Computed& b);
Computed operator*(const Computed& a, const Computed& b);
Computed operator/(const Computed& a, const Computed& b);
Computed operator==(const Computed& a, const Computed& b);
Computed operator!=(const Computed& a, const Computed& b);
Computed operator<(const Computed& a, const Computed& b);
Computed operator<=(const Computed& a, const Computed& b);
Computed operator>(const Computed& a, const Computed& b);
Computed operator>=(const Computed& a, const Computed& b);
Computed operator&&(const Computed& a, const Computed& b);
Computed operator||(const Computed& a, const Computed& b);
Computed operator!(const Computed& a);

namespace fn {

struct Function {
  template <typename... Arguments>
  Computed operator()(const Arguments&... arguments) const {
    return Computed::Call(name, {Computed(arguments)...});
  }
  std::string_view name;
};

// NOLINTBEGIN(readability-identifier-naming): as in rule files.
inline constexpr Function rank{"rank"}, shape{"shape"}, dim{"dim"},
    type{"type"}, uses{"uses"}, axis{"axis"}, value{"value"};
inline constexpr Function has{"has"}, otherwise{"otherwise"}, select{"select"};
inline constexpr Function list{"list"}, count{"count"}, gather{"gather"},
    slice{"slice"}, concat{"concat"}, range{"range"}, inverse{"inverse"},
    broadcast{"broadcast"};
inline constexpr Function min{"min"}, max{"max"}, sum{"sum"},
    product{"product"}, mod{"mod"}, abs{"abs"}, sqrt{"sqrt"}, exp{"exp"},
    log{"log"}, floor{"floor"}, real{"real"};
// NOLINTEND(readability-identifier-naming)

}  // namespace fn

}  // namespace graphir::pattern
#pragma GCC visibility pop

#endif  // GRAPHIR_PATTERN_COMPUTED_H_
