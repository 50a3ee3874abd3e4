// The mends for the faults in faults.cc. Each reads the Writer's node, which is
// a builtin here, and gives a value for each result.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_ONE_MENDS_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_ONE_MENDS_H_

#include <cstddef>
#include <cstdint>

#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {

// The most that one operator may have in onert-micro.
inline constexpr size_t kMostOperands = 6;
inline constexpr size_t kMostResults = 5;

// Elementwise operators: with at most four axes, or with less to broadcast.
Values MergeAxes(Writer& w);
Values RepeatOperands(Writer& w);
Values RepeatFirstVariable(Writer& w);
Values SelectByColumn(Writer& w);

Values TakeOnlyElement(Writer& w);
Values SplitWithoutSizes(Writer& w);
Values UnpackBySlices(Writer& w);
// For CONCATENATION and PACK.
Values JoinFewAtATime(Writer& w);
Values SliceWithStrides(Writer& w);
Values SliceEveryAxis(Writer& w);
Values GatherFromAllSamples(Writer& w);
// With i32 for each operand of i64 after the first.
Values NarrowIndices(Writer& w);

Values TransposeFewerAxes(Writer& w);

Values ScaleChannelsAfterwards(Writer& w);
Values QuantizeAsUnsigned(Writer& w);
Values ResizeAsUnsigned(Writer& w);
Values TransposeOperands(Writer& w);
Values MultiplyEqualBatches(Writer& w);
Values ReduceKeepingAxes(Writer& w);
Values ConvolveEachGroup(Writer& w);
Values ConvolveWholeAndCrop(Writer& w);

// What a convolution adds at the front of an axis of `size`.
int64_t PaddingBefore(int64_t size, int64_t taps, int64_t stride, bool is_same);

}  // namespace graphir::circle::lowering

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_ONE_MENDS_H_
