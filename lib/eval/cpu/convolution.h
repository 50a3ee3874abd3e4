// Convolutions of floats.

#ifndef GRAPHIR_LIB_EVAL_CPU_CONVOLUTION_H_
#define GRAPHIR_LIB_EVAL_CPU_CONVOLUTION_H_

#include "lib/eval/cpu/args.h"

namespace graphir::cpu {

// As ONNX's Conv or ConvTranspose, with its checks. `args` gives the
// attributes, and `bias` may be null.
Tensor Convolution(const Args& args, const Tensor& x, const Tensor& w,
                   const Tensor* bias, bool transposed = false);

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_CONVOLUTION_H_
