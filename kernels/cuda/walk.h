// How a kernel steps through operands that are broadcast, transposed or sliced,
// as it writes a dense result.

#ifndef GRAPHIR_KERNELS_CUDA_WALK_H_
#define GRAPHIR_KERNELS_CUDA_WALK_H_

#include <cstdint>
#include <initializer_list>
#include <span>

#include "kernels/cuda/kernels.h"

namespace graphir::cuda {

// The result's axes from the last to the first. Neighbours are merged where
// each operand steps evenly through both, which makes the rows long.
struct Walk {
  static constexpr int kMaxOperands = 3;

  Rows rows() const { return {size == 0 ? 0 : size / dims[0], dims[0]}; }

  int rank;
  int64_t size;
  int64_t dims[kMaxRank];
  int64_t strides[kMaxOperands][kMaxRank];
};

// `strides` has those of each operand along `dims`.
Status StridedWalk(const Dims& dims, std::span<const Dims> strides, Walk& walk);
// For dense operands of these shapes, which broadcast as in NumPy.
Status BroadcastWalk(std::initializer_list<Dims> shapes, Walk& walk);

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_WALK_H_
