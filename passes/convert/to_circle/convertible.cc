#include "passes/convert/to_circle/convertible.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "passes/legalize/sweep.h"

namespace graphir::to_circle {

bool IsConvertible(ElementType element) {
  using enum ElementType;
  return element == kF32 || element == kBool ||
         (IsInteger(element) && element != kU64);
}

bool IsConvertible(const Type& type) {
  if (!type.is_tensor() || !type.rank() ||
      !IsConvertible(type.element_type()) ||
      std::ranges::count(type.dims(), false, &Dim::is_static) >
          (IsEmpty(type) ? 0 : 1))
    return false;
  // Runtimes count elements in 32 bits.
  double count = 1;
  for (const Dim dim : type.dims())
    count *= static_cast<double>(std::max<int64_t>(dim.size(), 1));
  return count <= INT32_MAX;
}

bool IsEmpty(const Type& type) {
  return std::ranges::count(type.dims(), 0) > 0;
}

bool IsF32(const Value* value) {
  return value && value->type().element_type() == ElementType::kF32;
}

bool IsStatic(const Node& node) {
  bool fit = std::ranges::all_of(node.outputs(), [](const Value* output) {
    return !output || output->type().is_static();
  });
  ForEachOperand(node,
                 [&](const Value& value) { fit &= value.type().is_static(); });
  return fit;
}

bool HasConvertibleOperands(const Node& node) {
  bool fit = true;
  ForEachOperand(
      node, [&](const Value& value) { fit &= IsConvertible(value.type()); });
  return fit;
}

bool ReadsEmptyData(const Node& node) {
  // Exporters give Resize an empty `roi`, and empty `scales` beside `sizes`.
  const bool has_empty_options = node.op().name() == "Resize";
  return std::ranges::any_of(node.inputs(), [&](const Value* input) {
    return input && IsEmpty(input->type()) &&
           (input == node.input(0)
                ? node.op().name() != "ConstantOfShape"
                : !has_empty_options && IsFloat(input->type().element_type()));
  });
}

bool IsReady(const Node& node) {
  const auto is_convertible = [](const Value* output) {
    return !output || IsConvertible(output->type());
  };
  return HasConvertibleOperands(node) &&
         std::ranges::all_of(node.outputs(), is_convertible) &&
         !ReadsEmptyData(node) && legalize::Validate(node).ok();
}

}  // namespace graphir::to_circle
