#include "passes/cleanup/simplify/channels.h"

#include <cmath>
#include <span>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/common/builtins.h"

namespace graphir::simplify {

std::optional<Tensor> FloatData(const Value* value) {
  std::optional<Tensor> data = value ? ViewConstant(*value) : std::nullopt;
  if (data && !IsFloat(data->element_type())) data.reset();
  return data;
}

std::optional<ChannelOperand> ViewChannelOperand(const Node& node) {
  std::optional<ArithmeticView> view = ViewArithmetic(node);
  if (!view) view = builtins::ViewActivatedArithmetic(node);
  if (!view || !view->rhs || view->op == ops::kPow) return std::nullopt;
  const bool is_first = ViewConstant(*view->lhs).has_value();
  Value* constant = is_first ? view->lhs : view->rhs;
  Value* input = is_first ? view->rhs : view->lhs;
  const std::optional<Tensor> data = FloatData(constant);
  const std::span<const Dim> dims = input->type().dims();
  if (!data || dims.empty() || data->rank() > dims.size()) return std::nullopt;
  ChannelOperand operand{view->op, input, constant, *data, std::nullopt};
  size_t axis = dims.size() - data->rank();
  for (const int64_t size : data->dims()) {
    if (size != 1) {
      if (operand.axis || size == 0 || dims[axis] != size) return std::nullopt;
      operand.axis = axis;
    }
    ++axis;
  }
  return operand;
}

bool IsSafeScale(const Tensor& factors) {
  constexpr double kLargest = 1 << 30;
  if (!HoldsEvery(factors.element_type(), ElementType::kF32)) return false;
  for (int64_t i = 0; i < factors.num_elements(); ++i) {
    const double size = std::abs(factors.DoubleAt(i));
    if (!(size < kLargest && size > 1 / kLargest)) return false;
  }
  return true;
}

bool MayRound(const Value* addend) {
  // In float32 it rounds to 3e-5, and in float16 to a quarter.
  constexpr double kLeastRoundingAddend = 256;
  const std::optional<Tensor> data = FloatData(addend);
  if (!data) return false;
  for (int64_t i = 0; i < data->num_elements(); ++i) {
    if (std::abs(data->DoubleAt(i)) >= kLeastRoundingAddend) return true;
  }
  return false;
}

}  // namespace graphir::simplify
