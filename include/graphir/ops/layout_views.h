// Views of shape tensors, and of the operators that only move elements. See
// views.h for what views have in common.

#ifndef GRAPHIR_OPS_LAYOUT_VIEWS_H_
#define GRAPHIR_OPS_LAYOUT_VIEWS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/node.h"
#include "graphir/ops/views.h"

#pragma GCC visibility push(default)
namespace graphir {

// A shape tensor is a scalar, or a list of at most 64, of i64, i32 or bool.
// Nothing for another type.
std::optional<size_t> LengthOfShapeTensor(const Type& type);
// The elements of a shape tensor, from its data or from inference. Any of them
// may be unknown, or negative.
std::optional<std::vector<Dim>> ViewDims(const Value& value);
// The same, if each is a number.
std::optional<std::vector<int64_t>> ViewInts(const Value& value);
// ViewConstant, or else the data of a shape tensor whose elements are numbers.
std::optional<Tensor> ViewKnown(const Value& value);

// The axes of a Squeeze, an Unsqueeze or a reduction, as they are given: they
// may count from the end. Empty if the node names none.
std::optional<std::vector<int64_t>> ViewAxes(const Node& node);

// Whether its output is the elements of its first input in the same order:
// Reshape, Flatten, Squeeze, Unsqueeze and their like.
bool IsReshape(const Node& node);

// A concatenation along a new axis of the result, as NumPy's stack.
std::optional<ConcatView> ViewStack(const Node& node);

struct TransposeView {
  Value* input;
  std::vector<int64_t> permutation;  // For each output axis, the input's.
};
std::optional<TransposeView> ViewTranspose(const Node& node);

struct SliceView {
  // As in ONNX: a negative bound counts from the end, and one beyond either end
  // is clamped. With a negative step, a start before the front is the first
  // element, where Python would take nothing. The bounds may be unknown.
  struct Range {
    size_t axis;
    Dim start;
    Dim end;
    int64_t step;  // Not 0.

    // How many elements it takes from an axis of size `whole`.
    Dim Length(Dim whole) const;
  };

  Value* input;               // Its rank is known.
  std::vector<Range> ranges;  // On distinct axes; the others are kept whole.
};
// Declines a slice that adds or drops axes.
std::optional<SliceView> ViewSlice(const Node& node);

// Evenly spaced places on one static axis of `input`, with all of the others.
struct PartView {
  Value* input;
  size_t axis;
  int64_t whole;  // The size of that axis.
  int64_t start;  // From the front.
  int64_t size;   // Positive.
  int64_t step = 1;
  bool drops_axis = false;
};
// A result of a Split, a Slice that goes forwards, or a Gather of a scalar.
// O(outputs) for a Split.
std::optional<PartView> ViewPart(const Value& part);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_LAYOUT_VIEWS_H_
