// The forms of builtins for which onert or onert-micro give wrong numbers and
// no error. A mend rewrites one into a form that both get right or refuse.
//
// They were found by running single operators in onert 0.2.0.dev250922, and in
// onert-micro of December 2025 without its assertions. onert-micro also ignores
// what its own validation finds in any operator but the last.
//
// Wrong in one or both:
// - SPLIT_V, and CONV_2D with groups;
// - STRIDED_SLICE with short lists, an ellipsis or new axes;
// - above rank 4: comparisons, MAXIMUM, MINIMUM and most broadcasts;
// - indices, pads or sizes of int64.
//
// Wrong in onert:
// - GATHER with batch axes, SELECT of rows, and SLICE of rank 5;
// - RESHAPE to a scalar, which crashes;
// - FULLY_CONNECTED of floats, with int8 weights scaled by channel;
// - RESIZE_BILINEAR of int8 with half-pixel centres;
// - with no mend: STRIDED_SLICE with `offset`, CONCATENATION with a fused
//   activation, and a form whose mend needs a size that is dynamic.
//
// Wrong in onert-micro:
// - a broadcast in SELECT_V2 or BATCH_MATMUL, and some in comparisons, ADD, MUL
//   and SUB;
// - BATCH_MATMUL with a transposed operand, and TRANSPOSE above rank 5;
// - negative or unordered axes of reductions and SPLIT;
// - MEAN of several images that drops its axes, and TRANSPOSE_CONV with some
//   SAME paddings;
// - over 6 operands of CONCATENATION or PACK, and over 5 results of SPLIT or
//   UNPACK.
//
// Wrong in onert-micro, with no mend:
// - MAXIMUM, MINIMUM, FLOOR_DIV and FLOOR_MOD of integers, comparisons of
//   narrow types, and logical operators that broadcast;
// - int64 results of ARG_MAX, ARG_MIN and SHAPE; computed axes and lengths; and
//   ranks above 6, on which it may also crash while loading;
// - an LSTM whose first state is computed, as the target tflite writes it;
// - a WHILE that carries over 5 tensors or elements of other than 32 bits, and
//   a wide ADD_N;
// - int8 activations, MUL with a zero point, and layers that are quantised
//   otherwise than its kernels expect.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_ONE_FAULTS_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_ONE_FAULTS_H_

#include <string_view>

#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {

struct Fault {
  std::string_view builtins;  // Their names, separated by spaces.
  std::string_view form;      // As in "CONV_2D with groups".
  bool is_in_onert;           // Otherwise only onert-micro has it.
  bool (*applies)(const Node&);
  // Null if there is no right form. What it writes may have other faults.
  Values (*mend)(Writer&);
};

// The first fault that `node` has, or null.
const Fault* FindFault(const Node& node);

// Rewrites a constant list of axes in the one spelling that both
// runtimes read rightly. Returns whether that changed the node.
bool RespellAxes(Node& node);

}  // namespace graphir::circle::lowering

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_ONE_FAULTS_H_
