// Arithmetic on sizes and positions that may be known only in a run.
//
//   const Sizes sizes = emit.ShapeOf(x);
//   Value* matrix = emit.Reshape(x, {sizes[0] * sizes[1], sizes[2]});
//
// What inference can work out becomes a number. Numbers need no nodes.

#ifndef GRAPHIR_PASS_SIZE_H_
#define GRAPHIR_PASS_SIZE_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/value.h"
#include "graphir/ops/axes.h"

#pragma GCC visibility push(default)
namespace graphir {

class Emitter;

// It borrows its emitter and its value.
class Size {
 public:
  Size(int64_t number)  // NOLINT(google-explicit-constructor)
      : number_(number) {}
  Size(std::floating_point auto) = delete;
  // `value` is an i64[1], or an i64[] such as the number of a loop's trip.
  Size(Emitter& emitter, Value* value);

  bool is_known() const { return value_ == nullptr; }
  // Requires is_known().
  int64_t number() const { return number_; }
  // Whether it is known to be `number`.
  bool Is(int64_t number) const { return is_known() && number_ == number; }
  // Both are null if it is known.
  Emitter* emitter() const { return emitter_; }
  Value* value() const { return value_; }

 private:
  int64_t number_ = 0;
  Emitter* emitter_ = nullptr;
  Value* value_ = nullptr;
};

struct Sizes : std::vector<Size> {
  using vector::vector;
  Sizes(const Ints& numbers)  // NOLINT(google-explicit-constructor)
      : vector(numbers.begin(), numbers.end()) {}
};

// They refuse known numbers that overflow, and a known divisor that is not
// positive.
Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
// Rounds towards zero.
Size operator/(Size a, Size b);
Size Least(Size a, Size b);
Size Greatest(Size a, Size b);
// a < b ? then : otherwise
Size IfLess(Size a, Size b, Size then, Size otherwise);

Size Product(const Sizes& sizes);
Sizes Joined(Sizes first, const Sizes& second);
// Nothing unless all are known.
std::optional<Ints> NumbersOf(const Sizes& sizes);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_SIZE_H_
