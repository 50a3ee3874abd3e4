// fuse-lstm: an LSTM that is spelt out, as a loop or step by step, becomes one
// operator. docs/recurrent.md says what is recognised.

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
