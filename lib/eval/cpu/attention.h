// The parts of Attention that a target's own attention shares.

#ifndef GRAPHIR_LIB_EVAL_CPU_ATTENTION_H_
#define GRAPHIR_LIB_EVAL_CPU_ATTENTION_H_

#include <cstdint>

#include "lib/eval/cpu/args.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::cpu {

// Queries, keys and values by head.
struct AttentionOperands {
  Tensor q;
  Tensor k;
  Tensor v;

  Ints ScoreDims() const {
    return {q.dims()[0], q.dims()[1], q.dims()[2], k.dims()[2]};
  }
};

// As [batch, head, position, channel], and back.
Tensor ByHead(const Tensor& x, int64_t heads);
Tensor WithHeadsMerged(const Tensor& x);
// `past` may be null.
Tensor AfterPast(const Tensor* past, const Tensor& x);
// A row that is masked whole gives NaN.
Tensor AttendWithBias(const AttentionOperands& x, double scale,
                      const Tensor& bias);

}  // namespace graphir::cpu
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_CPU_ATTENTION_H_
