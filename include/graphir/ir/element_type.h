// The types of a tensor's elements.

#ifndef GRAPHIR_IR_ELEMENT_TYPE_H_
#define GRAPHIR_IR_ELEMENT_TYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#pragma GCC visibility push(default)
namespace graphir {

// Numbered as ONNX numbers them, so Cast's `to` attribute is one of these.
enum class ElementType : int32_t {
  kUnknown = 0,
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kString = 8,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kU32 = 12,
  kU64 = 13,
  kC64 = 14,
  kC128 = 15,
  kBF16 = 16,
  kF8E4M3FN = 17,
  kF8E4M3FNUZ = 18,
  kF8E5M2 = 19,
  kF8E5M2FNUZ = 20,
  kU4 = 21,
  kI4 = 22,
  kF4E2M1 = 23,
  kF8E8M0 = 24,
  kU2 = 25,
  kI2 = 26,
  kF6E2M3 = 27,
  kF6E3M2 = 28,
};

// The name in the text form: "f32", "bool"; "?" for kUnknown. The view is of
// static text.
std::string_view ToString(ElementType type);
std::optional<ElementType> ElementTypeFromName(std::string_view name);
std::optional<ElementType> ElementTypeFromNumber(int64_t number);

// Bits that one element takes in a tensor; 0 for kUnknown and kString.
int BitWidth(ElementType type);

// f16, bf16, f32 and f64: the floats that graphir computes with. Narrower ones
// are storage formats, which it carries but does not interpret.
bool IsFloat(ElementType type);
// Signed or unsigned, of 8 to 64 bits.
bool IsInteger(ElementType type);
bool IsSignedInteger(ElementType type);

// The gap between 1 and the next number of `type`. Requires IsFloat(type).
double Epsilon(ElementType type);
// Whether both are floats and `wide` holds every number of `narrow`.
bool HoldsEvery(ElementType wide, ElementType narrow);
// The nearest number of `type`, ties to even. Requires IsFloat(type).
double RoundTo(ElementType type, double value);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_ELEMENT_TYPE_H_
