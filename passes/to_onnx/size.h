// Arithmetic on sizes and positions that may be known only in a run.
//
//   const Size rows = SizeOf(s, x, 0) * SizeOf(s, x, 1);
//   Value* matrix = Reshape(s, x, {rows, -1});
//
// What inference can work out becomes a number, and writes no node.

#ifndef GRAPHIR_PASSES_TO_ONNX_SIZE_H_
#define GRAPHIR_PASSES_TO_ONNX_SIZE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/to_onnx/site.h"

namespace graphir::to_onnx {

class Size {
 public:
  Size(int64_t number)  // NOLINT(google-explicit-constructor)
      : number_(number) {}
  // `value` is an i64[1].
  Size(Site& site, Value* value);

  bool is_known() const { return site_ == nullptr; }
  // Requires is_known().
  int64_t number() const { return number_; }
  // Whether it is known to be `number`.
  bool Is(int64_t number) const { return is_known() && number_ == number; }
  // Null if it is known.
  Site* site() const { return site_; }
  // As an i64[1].
  Value* In(Site& site) const { return value_ ? value_ : site.List({number_}); }

 private:
  int64_t number_ = 0;
  Site* site_ = nullptr;
  Value* value_ = nullptr;
};
using Sizes = std::vector<Size>;

Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
// Rounds towards zero.
Size operator/(Size a, Size b);
Size Min(Size a, Size b);
Size Max(Size a, Size b);
// a < b ? then : otherwise
Size IfLess(Size a, Size b, Size then, Size otherwise);

Size SizeOf(Site& s, Value* value, int64_t axis);
// Of the axes from `first` on.
Sizes SizesOf(Site& s, Value* value, int64_t first = 0);
Size Product(const Sizes& sizes);
// The elements of a short tensor of integers, of any rank.
Sizes EntriesOf(Site& s, Value* list);
// The same, if there must be `count` of them.
Sizes EntriesOf(Site& s, Value* list, int64_t count);
Sizes Joined(Sizes first, const Sizes& second);

// Nothing unless all are known.
std::optional<Ints> NumbersOf(const Sizes& sizes);
Value* ScalarOf(Site& s, Size size);
Value* ListOf(Site& s, const Sizes& sizes);
// `shape` is an i64 list, in which a 0 means 0.
Value* Reshape(Site& s, Value* value, Value* shape);
Value* Reshape(Site& s, Value* value, const Sizes& sizes);
// As i64.
Value* Range(Site& s, Size start, Size limit, int64_t step = 1);
// A negative amount crops. `fill` may be null, for zeros.
Value* Pad(Site& s, Value* value, const Sizes& before, const Sizes& after,
           Value* fill = nullptr);

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_TO_ONNX_SIZE_H_
