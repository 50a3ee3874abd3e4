#include <cmath>
#include <cstdint>
#include <string>

#include "test/unit/testing.h"

namespace graphir {
namespace {

using enum ElementType;

Tensor HalfFromBits(ElementType element, int bits) {
  return ValueOrFail(
      Tensor::FromBytes(element, {},
                        Buffer(std::string{static_cast<char>(bits),
                                           static_cast<char>(bits >> 8)})));
}

TEST_CASE("16-bit floats decode to the numbers that IEEE 754 gives them") {
  CHECK(HalfFromBits(kF16, 0x3c00).DoubleAt(0) == 1);
  CHECK(HalfFromBits(kF16, 0xfbff).DoubleAt(0) == -65504);
  CHECK(HalfFromBits(kF16, 0x0001).DoubleAt(0) == 0x1p-24);
  CHECK(HalfFromBits(kBF16, 0x3fb5).DoubleAt(0) == 1.4140625);
  CHECK(std::isinf(HalfFromBits(kBF16, 0x7f80).DoubleAt(0)));
  CHECK(std::isnan(HalfFromBits(kF16, 0x7c01).DoubleAt(0)));
}

TEST_CASE("rounding to 16 bits is to nearest, ties to even") {
  const ElementType element = GENERATE(kF16, kBF16);
  const int infinity = element == kF16 ? 0x7c00 : 0x7f80;
  int wrong = 0;
  for (int bits = 0; bits + 1 < infinity; bits += 7) {
    const double low = HalfFromBits(element, bits).DoubleAt(0);
    const double high = HalfFromBits(element, bits + 1).DoubleAt(0);
    const double middle = (low + high) / 2;
    const bool right =
        RoundTo(element, low) == low &&
        RoundTo(element, middle) == (bits % 2 == 0 ? low : high) &&
        RoundTo(element, std::nextafter(middle, low)) == low &&
        RoundTo(element, -std::nextafter(middle, high)) == -high;
    wrong += right ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(RoundTo(kF16, 65519.9) == 65504);
  CHECK(std::isinf(RoundTo(kF16, 65520)));
}

TEST_CASE("a tensor reads unaligned data") {
  const Buffer padded("x" +
                      std::string(Tensor::Int64s({1, INT64_MIN}).bytes()));
  const Tensor tensor = ValueOrFail(
      Tensor::FromBytes(kI64, {2}, padded.Slice(padded.bytes().substr(1))));
  CHECK(tensor.ToInts() == std::vector<int64_t>{1, INT64_MIN});
}

TEST_CASE("a tensor's data must fit its shape") {
  const Buffer three("abc");
  CHECK(ErrorOf(Tensor::FromBytes(kI4, {5}, three)) == "OK");
  CHECK(ErrorOf(Tensor::FromBytes(kF6E2M3, {4}, three)) == "OK");
  CHECK(ErrorOf(Tensor::FromBytes(kF32, {1}, three)) ==
        "f32[1] needs 4 bytes, but has 3");
  CHECK(ErrorOf(Tensor::FromBytes(kU8, {-1, -3}, three)) ==
        "the shape [-1, -3] has a negative size");
  CHECK_THAT(ErrorOf(Tensor::FromBytes(kU8, {1LL << 32, 1LL << 32}, {})),
             ContainsSubstring("too large"));
}

TEST_CASE("equal bytes of another type or shape are another tensor") {
  const std::vector<int64_t> zeros(2);
  const Tensor row = Tensor::FromInts(kI32, {1, 2}, zeros);
  CHECK(row == Tensor::FromInts(kI32, {1, 2}, zeros));
  CHECK(row != Tensor::FromInts(kI32, {2, 1}, zeros));
  CHECK(row != Tensor::FromInts(kF32, {1, 2}, zeros));
}

TEST_CASE("types are joined and refined part by part") {
  const Dim n = Dim::Symbol("n");
  const Type a = Type::Tensor(kF32, {n, 2, {}});
  const Type b = Type::Tensor(kF32, {n, 3, 4});
  CHECK(CommonType(a, b).ToString() == "f32[n, ?, ?]");
  CHECK(RefineType(a, b).ToString() == "f32[n, 2, 4]");
  CHECK(CommonType(a, Type::Tensor(kF32, {})).ToString() == "f32[*]");
  CHECK(CommonType(Type::Sequence(a), Type::Sequence(b)).ToString() ==
        "sequence(f32[n, ?, ?])");
  CHECK(HaveSameShape(b, b.WithElementType(kI8)));
  CHECK_FALSE(HaveSameShape(a, a));
  CHECK_FALSE(AreCompatible(a, b));
  CHECK(AreCompatible(a, Type::Tensor(kF32, {5, 2, 4})));
  CHECK_FALSE(AreCompatible(a, a.WithElementType(kF16)));
}

}  // namespace
}  // namespace graphir
