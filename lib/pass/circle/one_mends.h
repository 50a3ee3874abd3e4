// Other forms of builtins, for the faults in one_faults.cc. Each reads the
// Writer's node, which is a builtin here, and gives a value for each result.

#ifndef GRAPHIR_LIB_PASS_CIRCLE_ONE_MENDS_H_
#define GRAPHIR_LIB_PASS_CIRCLE_ONE_MENDS_H_

#include <cstdint>

#include "lib/pass/circle/writer.h"

namespace graphir::circle::lowering {

// Elementwise operators: with at most four axes, or with less to broadcast.
Values MergeAxes(Writer& w);
Values RepeatOperands(Writer& w);
Values RepeatFirstVariable(Writer& w);
Values SelectByColumn(Writer& w);

Values SplitWithoutSizes(Writer& w);
Values SliceWithStrides(Writer& w);
Values SliceEveryAxis(Writer& w);
Values GatherFromAllSamples(Writer& w);
// With its second operand as i32.
Values NarrowList(Writer& w);

Values TransposeOperands(Writer& w);
Values MultiplyEqualBatches(Writer& w);
Values ReduceKeepingAxes(Writer& w);
Values ConvolveEachGroup(Writer& w);
Values ConvolveWholeAndCrop(Writer& w);

// What a convolution adds at the front of an axis of `size`.
int64_t PaddingBefore(int64_t size, int64_t taps, int64_t stride, bool is_same);

}  // namespace graphir::circle::lowering

#endif  // GRAPHIR_LIB_PASS_CIRCLE_ONE_MENDS_H_
