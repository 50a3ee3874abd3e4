// How each numeric element type is stored.

#ifndef GRAPHIR_LIB_IR_CODEC_H_
#define GRAPHIR_LIB_IR_CODEC_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "absl/status/statusor.h"
#include "graphir/ir/element_type.h"
#include "graphir/ir/tensor.h"
#include "lib/ir/half.h"

namespace graphir {

template <typename Stored>
struct Plain {
  using Bits = Stored;
  static Stored Decode(Stored bits) { return bits; }
  template <typename Number>
  static Stored Encode(Number number) {
    if constexpr (std::is_integral_v<Stored> &&
                  std::is_floating_point_v<Number>) {
      using Limits = std::numeric_limits<Stored>;
      if (std::isnan(number)) return 0;
      if (number <= static_cast<Number>(Limits::min())) return Limits::min();
      if (number >= static_cast<Number>(Limits::max())) return Limits::max();
    }
    return static_cast<Stored>(number);
  }
};

struct Boolean {
  using Bits = uint8_t;
  static int Decode(uint8_t bits) { return bits != 0 ? 1 : 0; }
  static uint8_t Encode(auto number) { return number != 0 ? 1 : 0; }
};

template <typename Format>
struct Half : Format {
  using Bits = uint16_t;
};

// A model may give any operator any type, so numbers may be asked of strings.
// That refuses the rewrite that is being written, or else fails with a status.
class NotNumeric : public absl::BadStatusOrAccess {
 public:
  explicit NotNumeric(ElementType type);
};

// Calls `visit` with the codec of a numeric type.
template <typename Visitor>
auto WithCodec(ElementType type, Visitor visit) {
  using enum ElementType;
  switch (type) {
    case kF32:
      return visit(Plain<float>());
    case kF64:
      return visit(Plain<double>());
    case kF16:
      return visit(Half<F16Format>());
    case kBF16:
      return visit(Half<BF16Format>());
    case kI8:
      return visit(Plain<int8_t>());
    case kI16:
      return visit(Plain<int16_t>());
    case kI32:
      return visit(Plain<int32_t>());
    case kI64:
      return visit(Plain<int64_t>());
    case kU8:
      return visit(Plain<uint8_t>());
    case kU16:
      return visit(Plain<uint16_t>());
    case kU32:
      return visit(Plain<uint32_t>());
    case kU64:
      return visit(Plain<uint64_t>());
    case kBool:
      return visit(Boolean());
    default:
      throw NotNumeric(type);
  }
}

// Calls `visit` with each of the first `count` numbers of a numeric tensor.
// Unlike a loop over DoubleAt, it asks for the element type once.
void ForEachNumber(const Tensor& tensor, int64_t count, const auto& visit) {
  const char* const bytes = tensor.bytes().data();
  WithCodec(tensor.element_type(), [&]<typename Codec>(Codec) {
    for (int64_t i = 0; i < count; ++i) {
      typename Codec::Bits bits;
      std::memcpy(&bits, bytes + i * sizeof bits, sizeof bits);
      visit(static_cast<double>(Codec::Decode(bits)));
    }
  });
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_IR_CODEC_H_
