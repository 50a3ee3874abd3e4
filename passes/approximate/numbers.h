// Reads and stores the large tensors that approximations work on.

#ifndef GRAPHIR_PASSES_APPROXIMATE_NUMBERS_H_
#define GRAPHIR_PASSES_APPROXIMATE_NUMBERS_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ir/value.h"
#include "graphir/ops/axes.h"

namespace graphir::approximate {

// Gives back the memory that reading a mapped file took.
std::vector<float> FloatsOf(const Tensor& data);

// A tensor that lies in a temporary file. Throws if that cannot be written,
// which ends the pass with an error.
Tensor Spilled(ElementType element, Ints sizes, std::string_view bytes);
template <typename T>
std::string_view BytesIn(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()),
          items.size() * sizeof(T)};
}
template <typename T>
Tensor Spilled(ElementType element, Ints sizes, const std::vector<T>& items) {
  return Spilled(element, std::move(sizes), BytesIn(items));
}
// The same, with each number rounded to `element`.
Tensor SpilledAs(ElementType element, Ints sizes,
                 std::span<const float> numbers);

struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> numbers = {};

  std::span<float> row(int64_t index) {
    return std::span(numbers).subspan(index * columns, columns);
  }
  std::span<const float> row(int64_t index) const {
    return std::span(numbers).subspan(index * columns, columns);
  }
};

// The numbers that were seen. It holds 0, as a zero point must be exact.
struct Range {
  float low = 0;
  float high = 0;

  // Ignores NaN.
  void Add(float number) {
    low = number < low ? number : low;
    high = number > high ? number : high;
  }
  void Add(const Range& other) {
    Add(other.low);
    Add(other.high);
  }
  float reach() const { return std::max(-low, high); }
};
Range RangeOf(std::span<const float> numbers);

// Whether all are finite, and so far from overflow that rounding keeps them so.
bool AreModerate(std::span<const float> numbers);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_NUMBERS_H_
