// What the stored numbers of a Circle or TFLite model stand for, as LiteRT's
// kernels read them.
//
//   GRAPHIR_ASSIGN_OR_RETURN(const Scales scales, circle::ScalesOf(conv));
//   if (const std::optional<Quantization>& weights = scales.inputs[1]) ...

#ifndef GRAPHIR_OPS_CIRCLE_TENSORS_H_
#define GRAPHIR_OPS_CIRCLE_TENSORS_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ops/quantization.h"

#pragma GCC visibility push(default)
namespace graphir::circle {

// A quantised operator is its float operator between a dequantisation of each
// input and a quantisation of each output that has an entry here.
struct Scales {
  std::vector<std::optional<Quantization>> inputs;
  std::vector<std::optional<Quantization>> outputs;

  // Then it works on the elements as they are stored, as RESHAPE does.
  bool empty() const;
};

// The scales are those that the kernel uses, which for a bias are not its own.
// Unimplemented if LiteRT has no such kernel, or if runtimes differ on it.
absl::StatusOr<Scales> ScalesOf(const Node& node);

// Whether it holds integers that have a scale, and is no bias.
bool IsQuantized(const Value& value);

// Those of the node's outputs that are results. The others, which come last,
// only record scales for its kernel.
size_t NumResults(const Node& node);

// MediaPipe's custom Convolution2DTransposeBias is a TRANSPOSE_CONV with these
// options, to the size that its result declares.
absl::StatusOr<Attributes> TransposeConvOptions(const Node& custom);

// The inputs that a builtin changes in place.
std::vector<size_t> StateOperands(const Node& node);

// The elements of a kStored node: a sparse tensor's, or those that a variable
// starts with. Unimplemented for a variable that is read again once an operator
// has changed it. It heeds Limits::run_bytes.
absl::StatusOr<Tensor> StoredData(const Node& stored);

// The notes for a tensor that is quantised so. The axis counts from the front.
Notes QuantizationNotes(const Quantization& by);
// The notes of `value` that say how it is quantised.
Notes QuantizationNotesOf(const Value& value);

}  // namespace graphir::circle
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_CIRCLE_TENSORS_H_
