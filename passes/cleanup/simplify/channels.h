// Arithmetic with a constant that has one number for each channel.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_CHANNELS_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_CHANNELS_H_

#include <cstddef>
#include <optional>

#include "graphir/ir/node.h"

namespace graphir::simplify {

// The data of a float constant. `value` may be null.
std::optional<Tensor> FloatData(const Value* value);

struct ChannelOperand {
  Op op;
  Value* input;  // It has the result's shape.
  Value* constant;
  Tensor data;
  // The axis of `input` along which it varies; none for a single number.
  std::optional<size_t> axis;
};
// Of a float Add, Sub, Mul or Div, with the constant on either side. A builtin
// may apply an activation too. Reads no data.
std::optional<ChannelOperand> ViewChannelOperand(const Node& node);

// Whether weights can be multiplied by these factors with no loss but one
// rounding in float32.
bool IsSafeScale(const Tensor& factors);

// Whether `addend` is a constant so large that its purpose may be to round, as
// in x + c - c. Such a sum must be computed as it is written. It may be null.
bool MayRound(const Value* addend);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_CHANNELS_H_
