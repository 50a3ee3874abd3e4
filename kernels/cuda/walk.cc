#include "kernels/cuda/walk.h"

#include <algorithm>
#include <vector>

#include "kernels/cuda/errors.h"

namespace graphir::cuda {

Status StridedWalk(const Dims& dims, std::span<const Dims> strides,
                   Walk& walk) {
  if (dims.size() > kMaxRank) return Status("expected a rank of at most 8");
  for (const Dims& own : strides) {
    if (own.size() != dims.size())
      return Status("expected a stride for each axis");
  }
  walk = {};
  walk.size = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    GRAPHIR_CUDA_TRY(CheckSizes({walk.size, dims[axis]}));
    walk.size *= dims[axis];
    if (dims[axis] == 1) continue;
    const int last = walk.rank - 1;
    bool is_even = last >= 0;
    for (size_t i = 0; is_even && i < strides.size(); ++i)
      is_even = strides[i][axis] == walk.strides[i][last] * walk.dims[last];
    if (is_even) {
      walk.dims[last] *= dims[axis];
      continue;
    }
    for (size_t i = 0; i < strides.size(); ++i)
      walk.strides[i][walk.rank] = strides[i][axis];
    walk.dims[walk.rank++] = dims[axis];
  }
  if (walk.rank == 0) walk.dims[walk.rank++] = 1;
  return {};
}

Status BroadcastWalk(std::initializer_list<Dims> shapes, Walk& walk) {
  size_t rank = 0;
  for (const Dims& shape : shapes) rank = std::max(rank, shape.size());
  Dims dims(rank, 1);
  std::vector<Dims> strides;
  for (const Dims& shape : shapes) {
    Dims& own = strides.emplace_back(rank, 0);
    int64_t size = 1;
    for (size_t i = shape.size(); i-- > 0;) {
      if (shape[i] == 1) continue;
      const size_t axis = rank - shape.size() + i;
      if (dims[axis] != 1 && dims[axis] != shape[i])
        return Status("the operands' shapes do not broadcast");
      GRAPHIR_CUDA_TRY(CheckSizes({size, shape[i]}));
      dims[axis] = shape[i];
      own[axis] = size;
      size *= shape[i];
    }
  }
  return StridedWalk(dims, strides, walk);
}

}  // namespace graphir::cuda
