// The groups of CPU kernels. Each is defined in the file of its name.

#ifndef GRAPHIR_LIB_EVAL_CPU_KERNELS_H_
#define GRAPHIR_LIB_EVAL_CPU_KERNELS_H_

#include "graphir/eval/backend.h"

namespace graphir::cpu {

KernelTable AllStandardKernels();

void AddAttentionKernels(KernelTable& table);
void AddBinaryKernels(KernelTable& table);
void AddControlFlowKernels(KernelTable& table);
void AddConvolutionKernels(KernelTable& table);
void AddDeformConvKernels(KernelTable& table);
void AddEinsumKernels(KernelTable& table);
void AddFourierKernels(KernelTable& table);
void AddGridSampleKernels(KernelTable& table);
void AddIndexingKernels(KernelTable& table);
void AddIvitKernels(KernelTable& table);
void AddMatrixKernels(KernelTable& table);
void AddNormalizationKernels(KernelTable& table);
void AddPoolingKernels(KernelTable& table);
void AddQuantizationKernels(KernelTable& table);
void AddQuantizedLayerKernels(KernelTable& table);
void AddRecurrentKernels(KernelTable& table);
void AddReductionKernels(KernelTable& table);
void AddResizeKernels(KernelTable& table);
void AddRoiAlignKernels(KernelTable& table);
void AddRotaryKernels(KernelTable& table);
void AddSelectionKernels(KernelTable& table);
void AddSequenceKernels(KernelTable& table);
void AddShapeKernels(KernelTable& table);
void AddUnaryKernels(KernelTable& table);

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_KERNELS_H_
