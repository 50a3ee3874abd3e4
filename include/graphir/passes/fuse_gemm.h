// fuse-gemm: each dense layer gets its shortest spelling in standard ONNX.

#ifndef GRAPHIR_PASSES_FUSE_GEMM_H_
#define GRAPHIR_PASSES_FUSE_GEMM_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// gemm.bias turns MatMul and Add on a matrix into Gemm. gemm.unflatten and
// matmul.unflatten drop the Reshapes that make a matrix of a batch and back.
//
// The weights must be constant, so quantised layers keep the form that runtimes
// look for.
Pass FuseGemm();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_GEMM_H_
