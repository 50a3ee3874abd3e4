#include "graphir/ir/element_type.h"

#include <iterator>

#include "graphir/support/status.h"
#include "lib/ir/half.h"

namespace graphir {
namespace {

using enum ElementType;

struct Description {
  std::string_view name;
  int bits;
};

// In the order of the enumeration.
constexpr Description kDescriptions[] = {
    {"?", 0},          {"f32", 32},     {"u8", 8},         {"i8", 8},
    {"u16", 16},       {"i16", 16},     {"i32", 32},       {"i64", 64},
    {"string", 0},     {"bool", 8},     {"f16", 16},       {"f64", 64},
    {"u32", 32},       {"u64", 64},     {"c64", 64},       {"c128", 128},
    {"bf16", 16},      {"f8e4m3fn", 8}, {"f8e4m3fnuz", 8}, {"f8e5m2", 8},
    {"f8e5m2fnuz", 8}, {"u4", 4},       {"i4", 4},         {"f4e2m1", 4},
    {"f8e8m0", 8},     {"u2", 2},       {"i2", 2},         {"f6e2m3", 6},
    {"f6e3m2", 6},
};

const Description& Lookup(ElementType type) {
  const auto index = static_cast<size_t>(type);
  GRAPHIR_CHECK(index < std::size(kDescriptions));
  return kDescriptions[index];
}

}  // namespace

std::string_view ToString(ElementType type) { return Lookup(type).name; }

std::optional<ElementType> ElementTypeFromName(std::string_view name) {
  for (size_t i = 0; i < std::size(kDescriptions); ++i) {
    if (kDescriptions[i].name == name) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

std::optional<ElementType> ElementTypeFromNumber(int64_t number) {
  if (number < 0 || number >= std::ssize(kDescriptions)) return std::nullopt;
  return static_cast<ElementType>(number);
}

int BitWidth(ElementType type) { return Lookup(type).bits; }

bool IsFloat(ElementType type) {
  return type == kF32 || type == kF16 || type == kBF16 || type == kF64;
}

bool IsSignedInteger(ElementType type) {
  return type == kI64 || type == kI32 || type == kI16 || type == kI8;
}

bool IsInteger(ElementType type) {
  return IsSignedInteger(type) || type == kU64 || type == kU32 ||
         type == kU16 || type == kU8;
}

double Epsilon(ElementType type) {
  GRAPHIR_CHECK(IsFloat(type));
  if (type == kF16) return 0x1p-10;
  if (type == kBF16) return 0x1p-7;
  return type == kF32 ? 0x1p-23 : 0x1p-52;
}

bool HoldsEvery(ElementType wide, ElementType narrow) {
  return IsFloat(wide) && IsFloat(narrow) &&
         (wide == narrow || BitWidth(wide) > BitWidth(narrow));
}

double RoundTo(ElementType type, double value) {
  GRAPHIR_CHECK(IsFloat(type));
  if (type == kF16) return F16Format::Decode(F16Format::Encode(value));
  if (type == kBF16) return BF16Format::Decode(BF16Format::Encode(value));
  return type == kF32 ? static_cast<float>(value) : value;
}

}  // namespace graphir
