#include "lib/eval/cpu/kernels.h"

namespace graphir {

namespace cpu {
void AddRotaryKernels(KernelTable& /*table*/) {}
}  // namespace cpu

}  // namespace graphir
