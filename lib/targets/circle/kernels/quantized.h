// Runs a float kernel on quantised tensors. Each result is rounded once, to the
// nearest step, where a runtime's integer arithmetic may be one step off.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_KERNELS_QUANTIZED_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_KERNELS_QUANTIZED_H_

#include <cstddef>
#include <functional>

#include "graphir/ops/circle_tensors.h"
#include "lib/eval/cpu/args.h"

namespace graphir::cpu::circle {

void RunOnRealNumbers(const graphir::circle::Scales& scales,
                      const std::function<void(Args&)>& kernel,
                      const Args& args);

// `real` as it reads back from input `index`, if it is stored there.
Tensor RoundedLike(const Args& args, size_t index, const Tensor& real);

}  // namespace graphir::cpu::circle

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_KERNELS_QUANTIZED_H_
