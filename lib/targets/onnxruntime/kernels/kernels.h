// What the kernels of ONNX Runtime's own operators share.

#ifndef GRAPHIR_LIB_TARGETS_ONNXRUNTIME_KERNELS_KERNELS_H_
#define GRAPHIR_LIB_TARGETS_ONNXRUNTIME_KERNELS_KERNELS_H_

#include "lib/eval/cpu/args.h"

namespace graphir::cpu {

// Each group is defined in the file of its name.
void AddBlockQuantizedKernels(KernelTable& table);
void AddFusedProductKernels(KernelTable& table);
void AddGroupQueryKernels(KernelTable& table);
void AddMultiHeadKernels(KernelTable& table);
void AddQLinearKernels(KernelTable& table);

// `x` in at least float32: within one operator, nothing is rounded to 16 bits.
Tensor Unrounded(const Tensor& x);
// `row` in the type of `x`. Fails unless it is a vector along its last axis.
Tensor RowOf(const Tensor& x, const Tensor& row);
// `x` plus such a row, which may be null.
Tensor WithBias(const Tensor& x, const Tensor* bias);

// Input `index`, for Standard: empty if it is omitted.
inline Datum DatumAt(const Args& args, size_t index) {
  const Tensor* given = args.Optional(index);
  return given ? Datum(*given) : Datum();
}

// Bytes, which stand for (values - zero_point) * scale.
struct ScaledBytes {
  Tensor values;
  Tensor scale;
  Datum zero_point;
};
// Their MatMul, in the type of the scales. Only `b` may have one for each
// column. `bias` may be null.
Tensor ScaledProduct(const ScaledBytes& a, const ScaledBytes& b,
                     const Tensor* bias);

// Whether each query sees each key, as [batch, 1, query or 1, key]. `mask` has
// a length for each batch entry, or a flag for each key or pair.
[[gnu::visibility("default")]] Tensor SeenKeys(const Tensor& mask,
                                               const Ints& scores);
// Fails unless `bias` is an attention_bias for scores of these sizes.
void RequireBiasOf(const Ints& scores, const Tensor& bias);

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_TARGETS_ONNXRUNTIME_KERNELS_KERNELS_H_
