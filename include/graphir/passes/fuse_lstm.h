// fuse-lstm: an LSTM that is spelt out, as a loop or step by step, becomes one
// operator. graphir/pattern/recurrence.h says which forms are recognised, and
// docs/fusions.md what is written.
//
//   i  = sigmoid(Wi x + Ri h + bi), and likewise f and o
//   g  = tanh(Wg x + Rg h + bg)
//   c' = f * c + i * g
//   h' = o * tanh(c')
//
// A layer stays if its `c` is used elsewhere before the last step. fuse_gru.h
// lists the limits of ONNX Runtime that both passes work round.

#ifndef GRAPHIR_PASSES_FUSE_LSTM_H_
#define GRAPHIR_PASSES_FUSE_LSTM_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Counts its rewrites as lstm.loop, lstm.unrolled and lstm.step.
Pass FuseLstm();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_LSTM_H_
