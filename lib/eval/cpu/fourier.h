// Kernels for Fourier transforms. A tensor's last axis holds a real part, and
// perhaps an imaginary one.

#ifndef GRAPHIR_LIB_EVAL_CPU_FOURIER_H_
#define GRAPHIR_LIB_EVAL_CPU_FOURIER_H_

#include "lib/eval/cpu/args.h"

namespace graphir::cpu {

void Dft(Args& args);
void Stft(Args& args);

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_FOURIER_H_
