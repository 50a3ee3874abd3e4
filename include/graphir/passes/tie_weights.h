// tie-weights: where a layer's weights are the transpose of an embedding table,
// bit for bit, the layer reads that table and its own copy goes. It comes after
// simplify, which would fold a small table's Transpose again.

#ifndef GRAPHIR_PASSES_TIE_WEIGHTS_H_
#define GRAPHIR_PASSES_TIE_WEIGHTS_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// A Gemm gets `transB` flipped. A MatMul becomes FusedMatMul with `transB` for
// the target onnxruntime. For onnx it reads a Transpose of the table, which a
// runtime folds as it loads.
Pass TieWeights();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_TIE_WEIGHTS_H_
