#include "lib/eval/cpu/kernels.h"

namespace graphir::cpu {

KernelTable AllStandardKernels() {
  KernelTable table;
  AddAttentionKernels(table);
  AddBinaryKernels(table);
  AddControlFlowKernels(table);
  AddConvolutionKernels(table);
  AddDeformConvKernels(table);
  AddEinsumKernels(table);
  AddFourierKernels(table);
  AddGridSampleKernels(table);
  AddIndexingKernels(table);
  AddIvitKernels(table);
  AddMatrixKernels(table);
  AddNormalizationKernels(table);
  AddPoolingKernels(table);
  AddQuantizationKernels(table);
  AddQuantizedLayerKernels(table);
  AddRecurrentKernels(table);
  AddReductionKernels(table);
  AddResizeKernels(table);
  AddRoiAlignKernels(table);
  AddRotaryKernels(table);
  AddSelectionKernels(table);
  AddSequenceKernels(table);
  AddShapeKernels(table);
  AddUnaryKernels(table);
  return table;
}

}  // namespace graphir::cpu
