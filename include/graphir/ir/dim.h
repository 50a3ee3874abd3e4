// A size, as far as it is known before a run.
//
//   const Dim n = Dim::Symbol("n");
//   FloorDiv(n * 8 + n * 4, 3) == n * 4;  // True.

#ifndef GRAPHIR_IR_DIM_H_
#define GRAPHIR_IR_DIM_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace graphir {
namespace internal {
struct DimFormula;
}

// A number, a formula over symbols, or unknown. Formulas are interned in a
// normal form, so copying and comparing are O(1); they are valid in every
// thread, and are never freed. A symbol stands for a size, so it is never
// negative.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t size) : size_(size) {}  // NOLINT(google-explicit-constructor)
  // An empty name gives the unknown dimension.
  static Dim Symbol(std::string_view name);

  // Some exporters write -1 for an unknown size. It is kept, but not static.
  bool is_static() const { return size_ >= 0; }
  // Whether size() was given, even as a negative number.
  bool has_size() const { return size_ != kNoSize; }
  // A symbol, named or not, or a formula over symbols.
  bool is_symbolic() const { return formula_ != nullptr; }
  // A named symbol alone: the only symbolic size that files can hold.
  bool is_symbol() const { return !symbol().empty(); }
  bool is_known() const { return has_size() || is_symbolic(); }
  // Whether it is at least 0 in every run. False if that cannot be shown.
  bool is_never_negative() const;

  // Negative, and otherwise meaningless, unless has_size().
  int64_t size() const { return size_; }
  // Empty unless is_symbol(). The view lasts until the process ends.
  std::string_view symbol() const;

  // Puts `value_of(symbol)` for each symbol, named or not, and simplifies.
  Dim Substitute(const std::function<Dim(Dim)>& value_of) const;

  // "8", "n", "2 * n + 1"; "?" if unknown or if it has an anonymous symbol.
  std::string ToString() const;

  // Compares spellings, so two unknown dimensions are equal here. Two sizes
  // that are equal and never negative agree in every run.
  friend bool operator==(const Dim&, const Dim&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Dim& dim) {
    return H::combine(static_cast<H&&>(hash), dim.size_, dim.formula_);
  }

 private:
  friend struct internal::DimFormula;
  static constexpr int64_t kNoSize = std::numeric_limits<int64_t>::min();
  int64_t size_ = kNoSize;
  const internal::DimFormula* formula_ = nullptr;
};

// All of these give the unknown dimension if an operand is unknown, if a number
// overflows, or if the formula would be long.
Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
// Unknown unless `b` divides `a`, or neither can be negative. It holds for the
// runs in which `b` is not 0.
Dim FloorDiv(Dim a, Dim b);
Dim Min(Dim a, Dim b);
// The size of an axis that two others broadcast to, in the runs in which they
// do. So a number other than 1 decides, even against an unknown size.
Dim Broadcast(Dim a, Dim b);

namespace internal {
// A symbol without a name: whatever size that axis of that value has.
Dim AnonymousDim(uint32_t value_id, size_t axis);
}  // namespace internal

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_DIM_H_
