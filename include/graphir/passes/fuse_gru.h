// fuse-gru: a GRU that is spelt out, as a loop or step by step, becomes one
// operator. graphir/pattern/recurrence.h says which forms are recognised, and
// docs/fusions.md what is written.
//
//   z  = sigmoid(Wz x + Rz h + bz), and likewise r
//   n  = tanh(Wn x + bn + r * (Rn h + c)), or tanh(Wn x + bn + Rn (r * h))
//   h' = z * h + (1 - z) * n
//
// ONNX Runtime's GRU and LSTM have limits, which both passes work round:
// - They reject `layout = 1`, so Transposes are added where time is not the
//   first axis.
// - They have no float64 or bfloat16 kernel, so those layers stay.
// - GRU crashes on an empty sequence. If a loop may make no trip, either
//   operator runs one extra step, whose result is dropped.
// - Both crash on an empty batch, which therefore gets a spare sample. Below
//   opset 11 and for webgpu, every dynamic batch gets it.
//
// Circle's GRU gets the input of a backward layer reversed first. It gives only
// its last state, so a stack's lower layer stays.

#ifndef GRAPHIR_PASSES_FUSE_GRU_H_
#define GRAPHIR_PASSES_FUSE_GRU_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Counts its rewrites as gru.loop, gru.unrolled and gru.step.
Pass FuseGru();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_GRU_H_
