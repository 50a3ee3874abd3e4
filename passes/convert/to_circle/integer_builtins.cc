#include "passes/convert/to_circle/integer_builtins.h"

#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"

namespace graphir::to_circle {

Value* CallWithScales(NodeSpec spec, int version, const Type& type, Notes notes,
                      Emitter& emit) {
  Node& node = emit.builder().Create(std::move(spec));
  if (version != 1)
    node.set_notes({.format_fields = {{std::string(circle::kVersionKey),
                                       std::to_string(version)}}});
  Value* result = node.output(0);
  result->set_type(type);
  result->set_declared_type(type);
  result->set_notes(std::move(notes));
  return result;
}

Value* Quantized(Value* real, const Quantization& by, ElementType stored,
                 Emitter& emit) {
  return CallWithScales({Op(circle::kDomain, "QUANTIZE"), {real}},
                        stored == ElementType::kI16 ? 2 : 1,
                        real->type().WithElementType(stored),
                        circle::QuantizationNotes(by), emit);
}

Value* Dequantized(Value* integers, Emitter& emit) {
  const ElementType stored = ElementOf(integers);
  const int version =
      !ViewQuantization(*integers).value_or(Quantization()).is_per_tensor() ? 5
      : stored == ElementType::kI16                                         ? 3
      : stored == ElementType::kI8                                          ? 2
                                                                            : 1;
  return CallWithScales(
      {Op(circle::kDomain, "DEQUANTIZE"), {integers}}, version,
      integers->type().WithElementType(ElementType::kF32), {}, emit);
}

Value* QuantizedConstant(const Tensor& data, const Quantization& by,
                         std::string name, Emitter& emit) {
  Value* constant = emit.Constant(data);
  constant->set_name(std::move(name));
  constant->set_notes(circle::QuantizationNotes(by));
  return constant;
}

}  // namespace graphir::to_circle
